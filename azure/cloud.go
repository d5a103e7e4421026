package azure

import (
	"fmt"
	"net/url"
	"strings"

	_ "github.com/Azure/azure-sdk-for-go/sdk/azcore/arm/runtime" // adds Resource Manager to the clouds below
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"

	"github.com/credfresh/credfresh/internal/loopback"
)

// clouds goes by the names of Terraform, of az and of go-autorest.
var clouds = map[string]*cloud.Configuration{
	"public":                 &cloud.AzurePublic,
	"global":                 &cloud.AzurePublic,
	"azurecloud":             &cloud.AzurePublic,
	"azurepubliccloud":       &cloud.AzurePublic,
	"usgovernment":           &cloud.AzureGovernment,
	"usgovernmentl4":         &cloud.AzureGovernment,
	"usgovernmentl5":         &cloud.AzureGovernment,
	"dod":                    &cloud.AzureGovernment,
	"azureusgovernment":      &cloud.AzureGovernment,
	"azureusgovernmentcloud": &cloud.AzureGovernment,
	"china":                  &cloud.AzureChina,
	"azurechinacloud":        &cloud.AzureChina,
}

// cloud returns the cloud that the variables name. The zero value is the
// public one.
func (e *environment) cloud() cloud.Configuration {
	var (
		chosen *cloud.Configuration
		by     string
	)
	choose := func(c *cloud.Configuration, name string) {
		if chosen != nil && chosen != c {
			e.fault(fmt.Sprintf("%s and %s name different clouds", by, name))
		}
		chosen, by = c, name
	}
	for _, name := range []string{"ARM_ENVIRONMENT", "AZURE_ENVIRONMENT"} {
		value := strings.ToLower(e.text(name))
		if c := clouds[value]; c != nil {
			choose(c, name)
		} else if value != "" && name == "ARM_ENVIRONMENT" { // other tools use the second name for a stage
			e.fault(fmt.Sprintf("%s must be public, usgovernment or china", name))
		}
	}

	host := e.text(varAuthority.names...)
	if host == "" && e.text("ARM_METADATA_HOSTNAME") != "" {
		e.fault(fmt.Sprintf("ARM_METADATA_HOSTNAME is not supported, so set %s to that cloud's authority", varAuthority.names[0]))
	}
	if host != "" {
		if !strings.Contains(host, "://") {
			host = "https://" + host
		}
		host = strings.TrimRight(host, "/") + "/"
		if c := cloudAt(host); c != nil {
			choose(c, varAuthority.names[0])
			host = strings.ToLower(host)
		}
	}

	var result cloud.Configuration
	if chosen != nil {
		result = *chosen
	}
	if host != "" {
		result.ActiveDirectoryAuthorityHost = host
	}
	return result
}

// authorities lists the names that each cloud's authority goes by.
var authorities = map[string]*cloud.Configuration{
	"login.microsoftonline.com":        &cloud.AzurePublic,
	"login.microsoft.com":              &cloud.AzurePublic,
	"login.windows.net":                &cloud.AzurePublic,
	"login.microsoftonline.us":         &cloud.AzureGovernment,
	"login.usgovcloudapi.net":          &cloud.AzureGovernment,
	"login.chinacloudapi.cn":           &cloud.AzureChina,
	"login.partner.microsoftonline.cn": &cloud.AzureChina,
}

// cloudAt returns the cloud whose authority has that URL, or nil.
func cloudAt(authority string) *cloud.Configuration {
	u, err := url.Parse(authority)
	if err != nil {
		return nil
	}
	return authorities[strings.ToLower(u.Hostname())]
}

// exchangeAudience returns the audience that c's Entra wants in an OIDC token.
// Behind a private authority, Resource Manager's address tells the cloud.
func exchangeAudience(c cloud.Configuration) string {
	const audience = "api://AzureADTokenExchange"
	for known, suffix := range map[*cloud.Configuration]string{&cloud.AzureGovernment: "USGov", &cloud.AzureChina: "China"} {
		if cloudAt(c.ActiveDirectoryAuthorityHost) == known || c.Services[cloud.ResourceManager] == known.Services[cloud.ResourceManager] {
			return audience + suffix
		}
	}
	return audience
}

// withAuthority returns c with its authority checked and spelled out, so that
// azidentity does not look for one in the environment.
func (c Config) withAuthority() (Config, error) {
	host := &c.ClientOptions.Cloud.ActiveDirectoryAuthorityHost
	if *host == "" && len(c.ClientOptions.Cloud.Services) == 0 {
		*host = cloud.AzurePublic.ActiveDirectoryAuthorityHost
	}
	u, err := parseURL(*host, varAuthority)
	if err != nil || u.Scheme != "https" {
		return c, fmt.Errorf("the authority in %v is not an https URL", varAuthority)
	}
	c.DisableInstanceDiscovery = c.DisableInstanceDiscovery || loopback.Is(u)
	return c, nil
}
