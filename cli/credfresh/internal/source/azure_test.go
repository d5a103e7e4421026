package source

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli/credfresh/internal/azconfig"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
)

func setAzConfig(t *testing.T, config string) {
	dir := t.TempDir()
	t.Setenv("AZURE_CONFIG_DIR", dir)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "clouds.config"),
		[]byte("[Stack]\nendpoint_active_directory_resource_id = https://management.stack.test/id\n"), 0o600))
}

func TestTheDefaultScopeIsThatOfTheLoginsCloud(t *testing.T) {
	const government = "[core]\nname = x\n\n[cloud]\nname = AzureUSGovernment\n"
	for _, tc := range []struct {
		azConfig string
		env      map[string]string
		want     string
	}{
		{"", nil, "management.azure.com"},
		{"[cloud]\nname = AzureCloud\n", nil, "management.azure.com"},
		{government, nil, "management.usgovcloudapi.net"},
		{"\ufeff[cloud]\r\n# name = x\r\nName: azurechinacloud \r\n", nil, "management.chinacloudapi.cn"},
		{"[cloud]\nname = Stack", nil, "management.stack.test/id"},
		{government, map[string]string{"AZURE_CLOUD_NAME": "AzureChinaCloud"}, "management.chinacloudapi.cn"},
		{government, map[string]string{"ARM_ENVIRONMENT": "public"}, "management.azure.com"},
		{government, map[string]string{"ARM_TENANT_ID": "t", "ARM_CLIENT_ID": "c", "ARM_CLIENT_SECRET": "s"}, "management.azure.com"},
		{"", map[string]string{"AZURE_AUTHORITY_HOST": "login.partner.microsoftonline.cn"}, "management.chinacloudapi.cn"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			setAzConfig(t, tc.azConfig)
			for name, value := range tc.env {
				t.Setenv(name, value)
			}
			config, _, err := azureConfig(nil)
			require.NoError(t, err)
			assert.Equal(t, "https://"+tc.want+"/.default", defaultScope(config, config.ClientSecret == ""))
		})
	}
}

func FuzzAzSetting(f *testing.F) {
	f.Add("[cloud]\nname = AzureCloud\n")
	f.Fuzz(func(t *testing.T, config string) {
		setAzConfig(t, config)
		value := azconfig.Setting("config", "cloud", "name")
		assert.Contains(t, config, value)
		assert.NotContains(t, value, "\n")
	})
}

func FuzzAnAzureTokenMayBeAnything(f *testing.F) {
	f.Add("e30.eyJ0aWQiOiJ0IiwidXBuIjoiYW5uIn0.")
	f.Add("opaque")
	f.Fuzz(func(t *testing.T, token string) {
		if tenant, identity := identifyAzureToken(t.Context(), credential.Value{Value: credential.Secret{Token: token}}); strings.Count(token, ".") != 2 {
			assert.Empty(t, tenant+identity)
		}
	})
}
