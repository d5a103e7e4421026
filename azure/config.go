package azure

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oidc"
)

// A Config says how to log in. Fill in the fields of one login; with none, the
// Azure CLI's is used. Files are read anew for each token, so they can be
// replaced while a job runs. A value may be given along with its file if the
// two agree.
//
// A Config prints without its secrets through fmt, log/slog and encoding/json.
type Config struct {
	// TenantID and ClientID name the application. A secret, a certificate and
	// OIDC need both. For a managed identity, ClientID optionally picks a
	// user-assigned one, by its client ID or its resource ID.
	TenantID string
	ClientID string

	// SubscriptionID picks the Azure CLI's account. Other logins ignore it.
	SubscriptionID string

	// Tokens are issued for TenantID and for the tenants in these two lists.
	// AuxiliaryTenants is also meant for the arm.ClientOptions field of that
	// name. In AdditionallyAllowedTenants, "*" allows any tenant.
	AuxiliaryTenants           []string
	AdditionallyAllowedTenants []string

	// A client secret, or the file that holds it.
	ClientSecret     string `json:"-"`
	ClientSecretFile string

	// A certificate with its RSA key, as PEM or PFX, or the file that holds
	// them. SendCertificateChain is for subject name and issuer authentication.
	Certificate          []byte `json:"-"`
	CertificateFile      string
	CertificatePassword  string `json:"-"`
	SendCertificateChain bool

	// An OIDC token, or the file that holds it, as with workload identity.
	OIDCToken     string `json:"-"`
	OIDCTokenFile string

	// OIDCAssertion gives an OIDC token for each exchange, from anywhere else.
	OIDCAssertion oidc.Assertion `json:"-"`

	// Where to request an OIDC token for each exchange: from GitHub Actions or,
	// with ServiceConnectionID, from Azure Pipelines. OIDCToken is then unused,
	// since it could not be renewed.
	OIDCRequestURL      string `json:"-"`
	OIDCRequestToken    string `json:"-"`
	ServiceConnectionID string

	// UseManagedIdentity logs in as the machine or service that the program runs
	// on. ManagedIdentityEndpoint, if set, stands in for the address of a
	// virtual machine's metadata service.
	UseManagedIdentity      bool
	ManagedIdentityEndpoint string

	// DisableCLI makes it an error to configure no login.
	DisableCLI bool

	// ClientOptions applies to the requests that get tokens. Its Cloud picks a
	// sovereign cloud or a private authority, and its Transport sends them.
	// Retry is ignored, since the Renewer retries. The Azure CLI ignores it all.
	//
	// No request with a secret follows a redirect. A Transport other than an
	// [*net/http.Client] must see to that itself for secrets in headers.
	ClientOptions azcore.ClientOptions `json:"-"`

	// DisableInstanceDiscovery trusts the authority without asking Microsoft's
	// public cloud about it, as a private one requires. It is implied for an
	// authority on loopback.
	DisableInstanceDiscovery bool

	// offered names the field, if any, that ConfigFromEnv filled only because
	// the platform offers that login. Any other login outranks it.
	offered string
}

// NewCredential returns a Credential for the login that config describes. The
// options apply to each of its Renewers.
//
// It reads a secret's or a certificate's file to check it, and sends no
// request. A Config that is half filled or contradicts itself gives a permanent
// error that names the fields at fault and their environment variables.
func NewCredential(config Config, options ...tokensource.Option) (*Credential, error) {
	config.ClientOptions.Transport = newIssuerTransport(config.ClientOptions.Transport)
	l, err := config.tidy().withoutCopies().login()
	if err != nil {
		return nil, configError(err)
	}
	return newCredential(l, options), nil
}

// configError masks what looks like a secret, as one given for a path would be.
func configError(err error) error {
	return tokensource.Permanent(redact.Error(fmt.Errorf("azure: %w", err)))
}

// tidy returns a copy of c with its values as they were meant. The password
// stays as typed, since any character may be part of it.
func (c Config) tidy() Config {
	for _, s := range c.textSettings() {
		*s.value = input.Trim(*s.value)
	}
	c.Certificate = slices.Clone(c.Certificate)
	c.AuxiliaryTenants = input.List(strings.Join(c.AuxiliaryTenants, ","))
	c.AdditionallyAllowedTenants = input.List(strings.Join(c.AdditionallyAllowedTenants, ","))
	return c
}

// withoutCopies drops each value that its file holds too. The file is the one
// to keep, since it can be replaced. One that cannot be read holds no copy.
func (c Config) withoutCopies() Config {
	for value, path := range map[*string]string{&c.ClientSecret: c.ClientSecretFile, &c.OIDCToken: c.OIDCTokenFile} {
		if *value == "" {
			continue
		}
		if saved, err := input.ReadValue(path); err == nil && saved == *value {
			*value = ""
		}
	}
	if len(c.Certificate) > 0 {
		if saved, err := input.ReadFile(c.CertificateFile); err == nil && bytes.Equal(bytes.TrimSpace(saved), bytes.TrimSpace(c.Certificate)) {
			c.Certificate = nil
		}
	}
	return c
}

// A choice is a login that a Config has fields for.
type choice struct {
	by    variable
	given bool
	login func() (login, error)
}

// choices returns the logins that c asks for. More than one is a contradiction.
func (c Config) choices() []choice {
	requested := c.OIDCRequestURL != "" || c.OIDCRequestToken != "" || c.ServiceConnectionID != ""
	choices := slices.DeleteFunc([]choice{
		{varSecret, c.ClientSecret != "", c.secret},
		{varSecretFile, c.ClientSecretFile != "", c.secret},
		{varCertificate, len(c.Certificate) > 0, c.certificate},
		{varCertificateFile, c.CertificateFile != "", c.certificate},
		{varOIDCToken, c.OIDCToken != "" && !requested, c.fixedOIDC},
		{varOIDCTokenFile, c.OIDCTokenFile != "", c.fileOIDC},
		{variable{field: "OIDCAssertion"}, c.OIDCAssertion != nil, c.assertedOIDC},
		{varRequested, requested, c.requestedOIDC},
		{varUseMSI, c.UseManagedIdentity, c.managedIdentity},
	}, func(ch choice) bool { return !ch.given })
	if len(choices) > 1 {
		return slices.DeleteFunc(choices, func(ch choice) bool { return ch.by.field == c.offered })
	}
	return choices
}

func (c Config) login() (login, error) {
	if err := c.checkTenants(); err != nil {
		return login{}, err
	}
	switch choices := c.choices(); {
	case len(choices) > 1:
		return login{}, fmt.Errorf("%v and %v are both set; keep one", choices[0].by, choices[1].by)
	case c.UseManagedIdentity && len(c.AuxiliaryTenants) > 0:
		return login{}, fmt.Errorf("%v is set, but with %v there is only the identity's own tenant", varAuxiliary, varUseMSI)
	case len(choices) == 1:
		return choices[0].login()
	case c.CertificatePassword != "":
		return login{}, fmt.Errorf("%v is set without %v or %v", varPassword, varCertificateFile, varCertificate)
	case c.ClientID != "":
		return login{}, fmt.Errorf("%v is set with nothing to prove it; %s, or ARM_USE_CLI=true to ignore it", varClient, setALogin)
	case c.DisableCLI:
		return login{}, fmt.Errorf("no login is configured and %v rules out the Azure CLI; %s", varUseCLI, setALogin)
	default:
		return c.azureCLI(), nil
	}
}

const setALogin = "set ARM_CLIENT_SECRET, ARM_CLIENT_CERTIFICATE_PATH, ARM_USE_OIDC=true or ARM_USE_MSI=true"

// Format prints who logs in and how, whatever the verb.
func (c Config) Format(f fmt.State, _ rune) {
	var logins []string
	for _, ch := range c.choices() {
		logins = append(logins, ch.by.field)
	}
	_, _ = fmt.Fprintf(f, "azure.Config{tenant %q, client %q, login %v}", c.TenantID, c.ClientID, logins)
}

// LogValue logs what Format prints.
func (c Config) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(c)) }
