package command

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"

	"github.com/credfresh/credfresh/internal/awsfile"
)

// azResourceManager returns Resource Manager's address in the cloud that
// "az cloud set" chose, or "" for the public one. Asking az would take a second.
func azResourceManager() string {
	name := cmp.Or(strings.TrimSpace(os.Getenv("AZURE_CLOUD_NAME")), azSetting("config", "cloud", "name"))
	switch strings.ToLower(name) {
	case "", "azurecloud":
		return ""
	case "azureusgovernment":
		return cloud.AzureGovernment.Services[cloud.ResourceManager].Endpoint
	case "azurechinacloud":
		return cloud.AzureChina.Services[cloud.ResourceManager].Endpoint
	default: // one from "az cloud register"
		return azSetting("clouds.config", name, "endpoint_active_directory_resource_id")
	}
}

// azSetting returns a value from one of az's INI files, or "". A file that
// cannot be read is left for az to report.
func azSetting(name, section, key string) string {
	home, _ := os.UserHomeDir()

	// Both CLIs read their files with Python's configparser.
	text, _ := awsfile.Read(filepath.Join(cmp.Or(os.Getenv("AZURE_CONFIG_DIR"), filepath.Join(home, ".azure")), name))
	for _, s := range awsfile.Sections(strings.TrimPrefix(text, "\ufeff")) {
		if strings.EqualFold(s.Title, section) {
			return s.Settings().Get(key)
		}
	}
	return ""
}
