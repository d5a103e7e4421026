package outlet

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/credfresh/credfresh/cli/credfresh/internal/azconfig"
)

// An azAccount is an entry of az's azureProfile.json.
type azAccount struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	State       string            `json:"state"`
	TenantID    string            `json:"tenantId"`
	IsDefault   bool              `json:"isDefault"`
	Environment string            `json:"environmentName"`
	User        map[string]string `json:"user"`
}

// logInAz gives az a private folder, in which it is logged in as a managed identity
// and so asks the endpoint. It keeps the person's settings, clouds and extensions.
func logInAz(host *Host, tenant, subscription string) error {
	account := azAccount{
		ID: subscription, Name: subscription, State: "Enabled", TenantID: tenant, IsDefault: true, Environment: azconfig.Cloud(),
		User: map[string]string{"name": "systemAssignedIdentity", "type": "servicePrincipal", "assignedIdentityInfo": "MSI"},
	}
	if subscription == "" {
		account.ID, account.Name = tenant, "N/A(tenant level account)" // as "az login --allow-no-subscriptions" writes it
	}
	profile, _ := json.Marshal(map[string][]azAccount{"subscriptions": {account}}) // it cannot fail
	path, err := host.Files.Write("az/azureProfile.json", profile)
	if err != nil {
		return err
	}
	own := azconfig.Dir()
	for _, name := range []string{"config", "clouds.config", "versionCheck.json", "commandIndex.json"} {
		if content := azconfig.Read(name); content != "" {
			if _, err := host.Files.Write("az/"+name, []byte(content)); err != nil {
				return err
			}
		}
	}
	if _, err := os.Stat(filepath.Join(own, "bin")); err == nil {
		_ = os.Symlink(filepath.Join(own, "bin"), filepath.Join(filepath.Dir(path), "bin")) // or else az downloads Bicep again
	}
	host.Env.Set("AZURE_CONFIG_DIR", filepath.Dir(path))
	host.Env.Set("AZURE_EXTENSION_DIR", cmp.Or(host.Env.Get("AZURE_EXTENSION_DIR"), azconfig.Setting("config", "extension", "dir"), filepath.Join(own, "cliextensions")))
	return nil
}
