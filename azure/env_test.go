package azure_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

// These tests ask for no token, so nothing is sent anywhere.

const (
	app     = "ARM_TENANT_ID=t ARM_CLIENT_ID=c "
	github  = " ACTIONS_ID_TOKEN_REQUEST_URL=" + githubURL + " ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + marker
	pod     = " AZURE_TENANT_ID=pod AZURE_CLIENT_ID=pod AZURE_FEDERATED_TOKEN_FILE=token"
	hosted  = " IDENTITY_ENDPOINT=" + identityURL + " IDENTITY_HEADER=h"
	secret  = " ARM_CLIENT_SECRET=" + marker
	pipeJob = " SYSTEM_OIDCREQUESTURI=" + pipelinesURL + " SYSTEM_ACCESSTOKEN=" + marker
)

func fromEnv(t *testing.T, assignments string, edits ...func(*azure.Config)) (*azure.Credential, error) {
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
	config, err := azure.ConfigFromEnv()
	if err != nil {
		return nil, err
	}
	for _, edit := range edits {
		edit(&config)
	}
	return azure.NewCredential(config)
}

func TestTheEnvironmentChoosesOneLogin(t *testing.T) {
	for _, tc := range [][2]string{
		{"", "cli"},
		{"ARM_TENANT_ID=t ARM_SUBSCRIPTION_ID=s AZURE_ENVIRONMENT=staging", "cli"},
		{github + pipeJob, "cli"},
		{app + "ARM_USE_CLI=true" + hosted + pod, "cli"},
		{"ARM_USE_MSI=false" + hosted, "cli"},
		{"IDENTITY_ENDPOINT=" + identityURL, "cli"},
		{hosted, "managed identity"},
		{"ARM_USE_MSI=yes", "managed identity"},
		{"MSI_ENDPOINT=" + identityURL, "managed identity"},
		{app + secret + github + hosted + pod + " ARM_USE_CLI=true", "client secret"},
		{app + secret + " ARM_USE_OIDC=false ARM_OIDC_TOKEN=x", "client secret"},
		{app + secret + " AZURE_CLIENT_ID=C AZURE_CLIENT_SECRET=" + marker, "client secret"},
		{pod + hosted, "OIDC token file"},
		{pod + " ARM_USE_OIDC=true", "OIDC token file"},
		{pod + " ARM_USE_AKS_WORKLOAD_IDENTITY=true", "OIDC token file"},
		{app + "ARM_USE_OIDC=true" + github + pod, "GitHub Actions OIDC"},
		{app + "ARM_USE_OIDC=true ARM_OIDC_TOKEN=x" + github, "OIDC token"},
		{app + "ARM_USE_OIDC=true ARM_OIDC_TOKEN=x AZURESUBSCRIPTION_SERVICE_CONNECTION_ID=s", "OIDC token"},
		{app + "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID=s" + pipeJob, "Azure Pipelines OIDC"},
	} {
		t.Run(tc[1], func(t *testing.T) {
			cred, err := fromEnv(t, tc[0])
			require.NoError(t, err, tc[0])
			assert.Equal(t, "azure "+tc[1], fmt.Sprint(cred), tc[0])
		})
	}
}

func TestAProgramsOwnLoginOutranksOneThatThePlatformMerelyOffers(t *testing.T) {
	block := func(c *azure.Config) { c.TenantID, c.ClientID, c.ClientSecret = "t", "c", marker }
	for name, tc := range map[string]struct{ offered, chosen string }{
		"App Service": {hosted, "ARM_USE_MSI"},
		"Kubernetes":  {pod, "ARM_USE_AKS_WORKLOAD_IDENTITY"},
	} {
		t.Run(name, func(t *testing.T) {
			cred, err := fromEnv(t, tc.offered, block)
			require.NoError(t, err)
			assert.Equal(t, "azure client secret", fmt.Sprint(cred))

			_, err = fromEnv(t, tc.chosen+"=true", block)
			assert.ErrorContains(t, err, "both set")
		})
	}
}

func TestAWrongEnvironmentNamesTheVariablesAtFault(t *testing.T) {
	for _, tc := range [][2]string{
		{secret, "ARM_TENANT_ID ARM_CLIENT_ID"},
		{"AZURE_CLIENT_ID=c" + secret, "AZURE_TENANT_ID"},
		{app, "ARM_CLIENT_ID ARM_CLIENT_SECRET ARM_USE_CLI"},
		{"ARM_USE_CLI=false", "ARM_USE_CLI"},
		{"ARM_USE_MSI=" + marker, "ARM_USE_MSI"},
		{app + secret + " AZURE_CLIENT_SECRET=other", "ARM_CLIENT_SECRET AZURE_CLIENT_SECRET"},
		{app + secret + " AZURE_TENANT_ID=other", "ARM_TENANT_ID AZURE_TENANT_ID"},
		{app + secret + " ARM_USE_MSI=1", "ARM_CLIENT_SECRET ARM_USE_MSI"},
		{app + secret + " ARM_CLIENT_CERTIFICATE_PATH=f", "ARM_CLIENT_SECRET ARM_CLIENT_CERTIFICATE_PATH"},
		{app + secret + " ARM_USE_OIDC=1" + github, "ARM_CLIENT_SECRET ARM_USE_OIDC"},
		{secret + pod + " ARM_USE_AKS_WORKLOAD_IDENTITY=1", "ARM_CLIENT_SECRET ARM_USE_AKS_WORKLOAD_IDENTITY"},
		{"ARM_USE_AKS_WORKLOAD_IDENTITY=1", "AZURE_FEDERATED_TOKEN_FILE"},
		{app + "ARM_USE_OIDC=1", "ARM_USE_OIDC ARM_OIDC_TOKEN id-token"},
		{app + "ARM_OIDC_REQUEST_URL=" + githubURL, "ACTIONS_ID_TOKEN_REQUEST_TOKEN"},
		{app + "ARM_OIDC_REQUEST_TOKEN=" + marker, "ACTIONS_ID_TOKEN_REQUEST_URL"},
		{app + "ARM_OIDC_REQUEST_TOKEN=x ARM_OIDC_REQUEST_URL=http://ci.invalid", "ARM_OIDC_REQUEST_URL https"},
		{app + "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID=s SYSTEM_OIDCREQUESTURI=" + pipelinesURL, "SYSTEM_ACCESSTOKEN"},
		{app + "ARM_CLIENT_CERTIFICATE=client.pfx", "ARM_CLIENT_CERTIFICATE_PATH"},
		{app + "ARM_CLIENT_CERTIFICATE_PASSWORD=" + marker, "ARM_CLIENT_CERTIFICATE_PASSWORD ARM_CLIENT_CERTIFICATE_PATH"},
		{"ARM_TENANT_ID=" + marker, "ARM_TENANT_ID"},
		{"ARM_CLIENT_ID_FILE_PATH=missing", "ARM_CLIENT_ID_FILE_PATH"},
		{"ARM_USE_MSI=1 ARM_AUXILIARY_TENANT_IDS=a", "ARM_USE_MSI ARM_AUXILIARY_TENANT_IDS"},
		{"ARM_MSI_ENDPOINT=nowhere", "ARM_MSI_ENDPOINT"},
		{"ARM_ENVIRONMENT=german", "ARM_ENVIRONMENT usgovernment"},
		{"ARM_ENVIRONMENT=china AZURE_AUTHORITY_HOST=https://login.microsoftonline.us", "ARM_ENVIRONMENT AZURE_AUTHORITY_HOST"},
		{"ARM_METADATA_HOSTNAME=stack.invalid", "ARM_METADATA_HOSTNAME AZURE_AUTHORITY_HOST"},
		{app + secret + " AZURE_AUTHORITY_HOST=http://login.invalid", "AZURE_AUTHORITY_HOST https"},
	} {
		t.Run(tc[1], func(t *testing.T) {
			_, err := fromEnv(t, tc[0])
			for name := range strings.FieldsSeq(tc[1]) {
				assert.ErrorContains(t, err, name)
			}
			assert.True(t, tokensource.IsFatal(err))
			assertHides(t, err, marker)
		})
	}
}

func TestValuesWorkAsPeopleTypeThem(t *testing.T) {
	setenv(t, env{
		"ARM_TENANT_ID": " tenant\r", "ARM_CLIENT_ID_FILE_PATH": writeFile(t, "client\n"), "ARM_CLIENT_SECRET": `"secret"`,
		"ARM_AUXILIARY_TENANT_IDS": "a; b,c;", "ARM_USE_CLI": " FALSE ", "ARM_USE_MSI": "", "ARM_ENVIRONMENT": "'Public'",
	})
	config, err := azure.ConfigFromEnv()
	require.NoError(t, err)
	assert.Equal(t, []string{"tenant", "client", "secret"}, []string{config.TenantID, config.ClientID, config.ClientSecret})
	assert.Equal(t, []string{"a", "b", "c"}, config.AuxiliaryTenants)
	assert.True(t, config.DisableCLI)
}

func TestASecretsFileWorksHoweverItWasSaved(t *testing.T) {
	const s = fakecloud.ClientSecret
	for _, content := range []string{s, s + "\r\n", "\ufeff" + s + "\n\n", utf16(s + "\r\n"), ` "` + s + `" `} {
		inWorld(t, func(w *world) {
			config := w.config()
			config.ClientSecretFile = writeFile(w, content)
			assert.True(w, w.Issuer.Valid(w.token(w.login(config), armRequest).Token))
		})
	}
}

func TestABadSecretsFileSaysWhatIsWrong(t *testing.T) {
	for want, path := range map[string]string{
		"is empty":           writeFile(t, "\n"),
		"one line":           writeFile(t, marker+"\n"+marker),
		"larger than 1 MiB":  writeFile(t, strings.Repeat(marker, 1<<15)),
		"not a regular file": t.TempDir(),
		"missing":            filepath.Join(t.TempDir(), "missing"),
		"ClientSecretFile":   marker, // the secret itself, in the wrong variable
	} {
		_, err := azure.NewCredential(azure.Config{TenantID: "t", ClientID: "c", ClientSecretFile: path})
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "ARM_CLIENT_SECRET_FILE_PATH")
		assertHides(t, err, marker)
	}
}

func TestAConfigPrintsWithoutItsSecrets(t *testing.T) {
	config := azure.Config{
		TenantID: "my-tenant", ClientSecret: marker, Certificate: []byte(marker),
		CertificatePassword: marker, OIDCToken: marker, OIDCRequestToken: marker,
	}
	var log bytes.Buffer
	slog.New(slog.NewJSONHandler(&log, nil)).Info("", "config", config)
	for _, text := range []string{fmt.Sprintf("%v %+[1]v %#[1]v %s", config, &config), log.String(), string(must(json.Marshal(config)))} {
		assert.Contains(t, text, "my-tenant")
		assert.NotContains(t, text, marker)
	}
}

func FuzzEnvironment(f *testing.F) {
	f.Add("true", "a;b", "login.invalid", "AAAA", "secret\n")
	f.Add(marker, marker, "://", marker, "\xff\xfe"+marker)
	f.Fuzz(func(t *testing.T, flag, tenants, authority, certificate, file string) {
		if strings.Contains(flag+tenants+authority+certificate, "\x00") {
			t.Skip("no variable can hold that")
		}
		setenv(t, env{
			"ARM_USE_OIDC": flag, "ARM_AUXILIARY_TENANT_IDS": tenants, "AZURE_AUTHORITY_HOST": authority,
			"ARM_CLIENT_CERTIFICATE": certificate, "ARM_CLIENT_SECRET_FILE_PATH": writeFile(t, file),
		})
		if _, err := fromEnv(t, app); err != nil {
			assert.Regexp(t, "ARM_|AZURE_", err.Error())
			assert.True(t, tokensource.IsFatal(err))
			assertHides(t, err, marker)
		}
	})
}
