package command

import (
	"cmp"
	"context"
	"fmt"
	"regexp"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/golang-jwt/jwt/v5"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/tokensource"
)

// An azureLogin has a credential for each scope.
type azureLogin struct {
	*azure.Credential
	defaultScope string
}

func (s *source) azureLogin(options ...tokensource.Option) (azureLogin, error) {
	config, err := azure.ConfigFromEnv()
	if err != nil {
		return azureLogin{}, err
	}
	login, err := azure.NewCredential(config, s.options(options)...)
	manager := config.ClientOptions.Cloud.Services[cloud.ResourceManager].Endpoint
	if manager == "" && err == nil && fmt.Sprint(login) == "azure cli" {
		manager = azResourceManager()
	}
	return azureLogin{login, cmp.Or(manager, "https://management.azure.com") + "/.default"}, err
}

func (l azureLogin) credential(scope string) credential[string] {
	return credential[string]{Renewer: l.Renewer(policy.TokenRequestOptions{Scopes: []string{scope}}), identify: identifyAzureToken}
}

// identifyAzureToken reads the tenant and the user or application from an Entra token.
func identifyAzureToken(_ context.Context, token string) (tenant, identity string) {
	var claims struct {
		jwt.RegisteredClaims
		TID, UPN, AppID, OID string
	}
	_, _, _ = jwt.NewParser().ParseUnverified(token, &claims) // some tokens are opaque, and say nothing
	return claims.TID, cmp.Or(claims.UPN, claims.AppID, claims.OID)
}

// bareResource matches a resource as az's --resource takes it: a URL with no
// path, or an application ID.
var bareResource = regexp.MustCompile(`^(\w+://[^/]+/?|[[:xdigit:]-]{36})$`)

// fullScope takes a bare resource to mean its default scope.
func fullScope(scope string) string {
	if bareResource.MatchString(scope) {
		return scope + "/.default"
	}
	return scope
}
