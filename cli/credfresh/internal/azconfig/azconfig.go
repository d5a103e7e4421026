// Package azconfig reads the settings of az, since asking it would take a second.
package azconfig

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"

	"github.com/credfresh/credfresh/internal/awsfile"
)

// Dir returns az's folder.
func Dir() string {
	home, _ := os.UserHomeDir() // with none, the files are simply not found
	return cmp.Or(os.Getenv("AZURE_CONFIG_DIR"), filepath.Join(home, ".azure"))
}

// Read returns the text of a file in az's folder, or "". One that cannot be read is left for az to report.
func Read(name string) string {
	text, _ := awsfile.Read(filepath.Join(Dir(), name))
	return text
}

// Setting returns a value from one of az's INI files, or "".
func Setting(name, section, key string) string {
	// The aws CLI and az both read their files with Python's configparser.
	for _, s := range awsfile.Sections(strings.TrimPrefix(Read(name), "\ufeff")) {
		if strings.EqualFold(s.Title, section) {
			return s.Settings().Get(key)
		}
	}
	return ""
}

// Cloud returns the name of the cloud that "az cloud set" chose.
func Cloud() string {
	return cmp.Or(strings.TrimSpace(os.Getenv("AZURE_CLOUD_NAME")), Setting("config", "cloud", "name"), "AzureCloud")
}

// ResourceManager returns Resource Manager's address in that cloud, or "" for the public one.
func ResourceManager() string {
	switch name := Cloud(); strings.ToLower(name) {
	case "azurecloud":
		return ""
	case "azureusgovernment":
		return cloud.AzureGovernment.Services[cloud.ResourceManager].Endpoint
	case "azurechinacloud":
		return cloud.AzureChina.Services[cloud.ResourceManager].Endpoint
	default: // one from "az cloud register"
		return Setting("clouds.config", name, "endpoint_active_directory_resource_id")
	}
}
