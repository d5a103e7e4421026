package childenv

// azureLogins are the variables that hold a secret, or that make azidentity or
// the azurerm provider choose another login than the endpoint.
var azureLogins = []string{
	"AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_CLIENT_CERTIFICATE_PASSWORD",
	"AZURE_USERNAME", "AZURE_PASSWORD", "AZURE_FEDERATED_TOKEN_FILE",

	"ARM_CLIENT_SECRET", "ARM_CLIENT_SECRET_FILE_PATH",
	"ARM_CLIENT_CERTIFICATE", "ARM_CLIENT_CERTIFICATE_PATH", "ARM_CLIENT_CERTIFICATE_PASSWORD",
	"ARM_USE_OIDC", "ARM_OIDC_TOKEN", "ARM_OIDC_TOKEN_FILE_PATH", "ARM_OIDC_REQUEST_TOKEN", "ARM_OIDC_REQUEST_URL",
	"ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
	"ARM_USE_AKS_WORKLOAD_IDENTITY", "ARM_MSI_API_VERSION",

	"MSI_SECRET", "IMDS_ENDPOINT", "IDENTITY_SERVER_THUMBPRINT",
}

// UseAzure points the Azure SDKs at url, to which they send secret in a
// header, and the azurerm provider and az at secretURL.
func (e *Env) UseAzure(url, secret, secretURL string) {
	e.Unset(azureLogins...)
	e.Set("IDENTITY_ENDPOINT", url)
	e.Set("IDENTITY_HEADER", secret)
	e.Set("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential") // a default chain would go on from a refusal to az's login
	e.Set("ARM_USE_MSI", "true")
	e.Set("ARM_MSI_ENDPOINT", secretURL)
	e.Set("MSI_ENDPOINT", secretURL) // without which az before 2.73 would call the machine's metadata address
	e.Set("ARM_USE_CLI", "false")
	e.BypassProxy()
}
