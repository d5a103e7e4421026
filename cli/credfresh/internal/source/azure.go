package source

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/golang-jwt/jwt/v5"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/cli/credfresh/internal/azconfig"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/tokensource"
)

var (
	scopeKey        = setting.Text("scope", "The token's scope, or a bare resource. The default is Resource Manager's. Programs may ask the endpoint for others.")
	tenantIDKey     = setting.Text("tenant_id", "The application's tenant.")
	clientIDKey     = setting.Text("client_id", "The application's client ID.")
	clientSecretKey = setting.NewSecret("client_secret", "the client's secret")

	azureProofs = slices.Concat(clientSecretKey.Keys(), assertionOrigins)
)

var azureType = Type{
	Name: "azure",
	Help: "A Microsoft Entra token. With `tenant_id` and `client_id` it is that application's, and needs a secret or an OIDC token. " +
		"Otherwise the login is the one in the `ARM_*` or `AZURE_*` variables, or else az's. [azure.md](azure.md) has the details.",
	Kind:     credential.Token,
	Username: "00000000-0000-0000-0000-000000000000",
	Keys:     slices.Concat([]setting.Declared{scopeKey, tenantIDKey, clientIDKey}, clientSecretKey.Keys(), assertionKeys),
	Check: func(s *setting.Value) error {
		if clientIDKey.In(s) && setting.Given(s, azureProofs...) == nil {
			return clientIDKey.Errorf(s, "add client_secret_file, client_secret_env or an oidc key, one of which client_id needs")
		}
		return cmp.Or(checkAssertion(s), setting.AtMostOne(s, azureProofs...),
			setting.Needs(s, clientIDKey, append(slices.Clip(azureProofs), tenantIDKey)...), setting.Needs(s, tenantIDKey, clientIDKey))
	},
	Login: azureLogin,
	Open:  openAzure,
}

func openAzure(_ context.Context, r *Request) (*credential.Credential, error) {
	config, options, err := azureConfig(r.Settings)
	if err != nil {
		return nil, err
	}
	logins := &azureLogins{request: r, config: config, options: r.options(options...), open: map[string]*azure.Credential{}}
	own, err := logins.login("")
	if err != nil {
		return nil, err
	}
	login := &credential.AzureLogin{
		TenantID: config.TenantID, ClientID: config.ClientID, SubscriptionID: config.SubscriptionID, Stated: clientIDKey.In(r.Settings),
		IsCLI: fmt.Sprint(own) == "azure cli", Managed: fmt.Sprint(own) == "azure managed identity", Open: logins.credential,
	}
	cred, err := logins.credential(cmp.Or(fullScope(scopeKey.Get(r.Settings)), defaultScope(config, login.IsCLI)), "")
	if err == nil {
		cred.Azure, cred.Owned = login, []io.Closer{logins}
	}
	return cred, err
}

// defaultScope returns that of Resource Manager, in the login's cloud.
func defaultScope(config azure.Config, isCLI bool) string {
	manager := config.ClientOptions.Cloud.Services[cloud.ResourceManager].Endpoint
	if manager == "" && isCLI {
		manager = azconfig.ResourceManager()
	}
	return cmp.Or(manager, "https://management.azure.com") + "/.default"
}

// azureConfig takes from the environment only the cloud and the subscription, if the settings name an application.
func azureConfig(settings *setting.Value) (azure.Config, []tokensource.Option, error) {
	env, err := azure.ConfigFromEnv()
	if err != nil || !clientIDKey.In(settings) {
		return env, nil, err
	}
	config := azure.Config{
		TenantID: tenantIDKey.Get(settings), ClientID: clientIDKey.Get(settings), ClientSecretFile: clientSecretKey.File.Get(settings),
		SubscriptionID: env.SubscriptionID, ClientOptions: env.ClientOptions, DisableInstanceDiscovery: env.DisableInstanceDiscovery, DisableCLI: true,
	}
	var options []tokensource.Option
	config.OIDCAssertion, options = assertionOf(settings, "api://AzureADTokenExchange")
	if clientSecretKey.Env.In(settings) {
		config.ClientSecret, err = clientSecretKey.Read(settings)
	}
	return config, options, err
}

// azureLogins holds a credential's own login, and the other managed identities that programs have asked for.
type azureLogins struct {
	request *Request
	config  azure.Config
	options []tokensource.Option

	mu   sync.Mutex
	open map[string]*azure.Credential // by identity, which is empty for its own
}

func (l *azureLogins) login(identity string) (*azure.Credential, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if login := l.open[identity]; login != nil {
		return login, nil
	}
	config := l.config
	config.ClientID = cmp.Or(identity, config.ClientID)
	login, err := azure.NewCredential(config, l.options...)
	if err == nil {
		l.open[identity] = login
	}
	return login, err
}

func (l *azureLogins) credential(scope, identity string) (*credential.Credential, error) {
	login, err := l.login(identity)
	if err != nil {
		return nil, err
	}
	cred := credential.OfToken(l.request.Spec, login.Renewer(policy.TokenRequestOptions{Scopes: []string{scope}}))
	cred.Identify = identifyAzureToken
	return cred, nil
}

func (l *azureLogins) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, login := range l.open {
		_ = login.Close() // it always returns nil
	}
	return nil
}

// identifyAzureToken reads the tenant and the user or application from an Entra token.
func identifyAzureToken(_ context.Context, v credential.Value) (tenant, identity string) {
	var claims struct {
		jwt.RegisteredClaims
		TID, UPN, AppID, OID string
	}
	_, _, _ = jwt.NewParser().ParseUnverified(v.Value.Token, &claims) // some tokens are opaque, and say nothing
	return claims.TID, cmp.Or(claims.UPN, claims.AppID, claims.OID)
}

// fullScope takes a bare resource to mean its default scope. A resource is as az's
// --resource takes it: a URL with no path, or an application ID.
func fullScope(scope string) string {
	if bare, _ := regexp.MatchString(`^(\w+://[^/]+/?|[[:xdigit:]-]{36})$`, scope); bare {
		return scope + "/.default"
	}
	return scope
}
