package azure

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/credfresh/credfresh/internal/issuer"
)

// A variable is a field of Config and the environment variables that fill it.
// Errors give both, since a reader may know only one of them.
type variable struct {
	field string
	names []string
}

func (v variable) String() string {
	if len(v.names) == 0 {
		return v.field
	}
	return v.field + " (" + strings.Join(v.names, ", ") + ")"
}

func named(field string, names ...string) variable { return variable{field, names} }

var (
	varTenant          = named("TenantID", "ARM_TENANT_ID", "AZURE_TENANT_ID")
	varClient          = named("ClientID", "ARM_CLIENT_ID", "AZURE_CLIENT_ID")
	varSubscription    = named("SubscriptionID", "ARM_SUBSCRIPTION_ID", "AZURE_SUBSCRIPTION_ID")
	varAuxiliary       = named("AuxiliaryTenants", "ARM_AUXILIARY_TENANT_IDS")
	varAllowed         = named("AdditionallyAllowedTenants", "AZURE_ADDITIONALLY_ALLOWED_TENANTS")
	varSecret          = named("ClientSecret", "ARM_CLIENT_SECRET", "AZURE_CLIENT_SECRET")
	varSecretFile      = named("ClientSecretFile", "ARM_CLIENT_SECRET_FILE_PATH")
	varCertificate     = named("Certificate", "ARM_CLIENT_CERTIFICATE")
	varCertificateFile = named("CertificateFile", "ARM_CLIENT_CERTIFICATE_PATH", "AZURE_CLIENT_CERTIFICATE_PATH")
	varPassword        = named("CertificatePassword", "ARM_CLIENT_CERTIFICATE_PASSWORD", "AZURE_CLIENT_CERTIFICATE_PASSWORD")
	varSendChain       = named("SendCertificateChain", "AZURE_CLIENT_SEND_CERTIFICATE_CHAIN")
	varOIDCToken       = named("OIDCToken", "ARM_OIDC_TOKEN")
	varOIDCTokenFile   = named("OIDCTokenFile", "ARM_OIDC_TOKEN_FILE_PATH")
	varRequestURL      = named("OIDCRequestURL", "ARM_OIDC_REQUEST_URL")
	varRequested       = named("OIDCRequestURL", "ARM_USE_OIDC", "ARM_OIDC_REQUEST_URL", "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID")
	varRequestToken    = named("OIDCRequestToken", "ARM_OIDC_REQUEST_TOKEN")
	varConnection      = named("ServiceConnectionID", "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID")
	varUseMSI          = named("UseManagedIdentity", "ARM_USE_MSI")
	varMSIEndpoint     = named("ManagedIdentityEndpoint", "ARM_MSI_ENDPOINT")
	varUseCLI          = named("DisableCLI", "ARM_USE_CLI")
	varAuthority       = named("ClientOptions.Cloud", "AZURE_AUTHORITY_HOST")
	varNoDiscovery     = named("DisableInstanceDiscovery", "ARM_DISABLE_INSTANCE_DISCOVERY")
)

// A textSetting ties a variable to its place in one Config.
type textSetting struct {
	variable
	value *string
}

// textSettings returns the fields that hold plain text.
func (c *Config) textSettings() []textSetting {
	return []textSetting{
		{varTenant, &c.TenantID},
		{varClient, &c.ClientID},
		{varSubscription, &c.SubscriptionID},
		{varSecret, &c.ClientSecret},
		{varSecretFile, &c.ClientSecretFile},
		{varCertificateFile, &c.CertificateFile},
		{varOIDCToken, &c.OIDCToken},
		{varOIDCTokenFile, &c.OIDCTokenFile},
		{varRequestURL, &c.OIDCRequestURL},
		{varRequestToken, &c.OIDCRequestToken},
		{varConnection, &c.ServiceConnectionID},
		{varMSIEndpoint, &c.ManagedIdentityEndpoint},
	}
}

func parseURL(value string, v variable) (*url.URL, error) {
	u, err := issuer.ParseURL(value)
	if err != nil {
		return nil, fmt.Errorf("%v %w", v, err)
	}
	return u, nil
}
