package command

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
)

const largestAzConfig = 1 << 20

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
	path := filepath.Join(cmp.Or(os.Getenv("AZURE_CONFIG_DIR"), filepath.Join(home, ".azure")), name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // opening a pipe could block
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, largestAzConfig))

	inSection := false
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			inSection = strings.EqualFold(line, "["+section+"]")
		} else if i := strings.IndexAny(line, "=:"); inSection && i > 0 && strings.EqualFold(strings.TrimSpace(line[:i]), key) {
			return strings.Trim(line[i+1:], " \t\"'")
		}
	}
	return ""
}
