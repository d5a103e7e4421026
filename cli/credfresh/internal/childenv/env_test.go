package childenv_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/profiles"
)

const marker = "FwoGZXIvYXdzEBYaDHMARKERmarker0123456789abcdefgh"

// useAWS returns the environment that results from the given shared files.
func useAWS(tb testing.TB, configText, credentialsText, profile string, extra ...string) (childenv.Env, error) {
	dir := tb.TempDir()
	env := childenv.Env(extra)
	for name, text := range map[string]string{"AWS_CONFIG_FILE": configText, "AWS_SHARED_CREDENTIALS_FILE": credentialsText} {
		require.NoError(tb, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		env = append(env, name+"="+filepath.Join(dir, name))
	}
	err := use(&env, profile, dir)
	return env, err
}

func use(env *childenv.Env, profile, dir string) error {
	files, err := env.AWSProfiles()
	if err != nil {
		return err
	}
	copies := files.Copy(profiles.Plan{Selected: env.AWSProfile(profile), Named: true, Callback: func(name string) string { return "callback " + name }})
	config, credentials := filepath.Join(dir, "aws-config"), filepath.Join(dir, "aws-credentials")
	env.UseAWS("http://127.0.0.1:1/aws", "secret", config, credentials, copies.Profile)
	return errors.Join(os.WriteFile(config, []byte(copies.Config), 0o600), os.WriteFile(credentials, []byte(copies.Credentials), 0o600))
}

// load reads a profile as the AWS SDK would under env.
func load(tb testing.TB, env childenv.Env, profile string) (config.SharedConfig, error) {
	return config.LoadSharedConfigProfile(tb.Context(), profile, func(o *config.LoadSharedConfigOptions) {
		configPath, credentialsPath := env.AWSFiles()
		o.ConfigFiles, o.CredentialsFiles = []string{configPath}, []string{credentialsPath}
	})
}

func assertNoLogin(t *testing.T, got config.SharedConfig) {
	assert.False(t, got.Credentials.HasKeys())
	assert.Empty(t, got.RoleARN+got.CredentialProcess+got.SSOSessionName+got.SSOAccountID+got.SourceProfileName+got.LoginSession)
}

func TestEachOtherProfileCostsFewAllocations(t *testing.T) {
	const profiles = 2000
	text := strings.Repeat("[profile other]\nregion = eu-west-3\n", profiles)
	allocations := testing.AllocsPerRun(1, func() {
		_, err := useAWS(t, text, "", "dev")
		require.NoError(t, err)
	})
	assert.Less(t, allocations/profiles, 4.0)
}

func TestTheChildsProfileKeepsItsSettingsAndLosesItsLogin(t *testing.T) {
	const keys = "aws_access_key_id = AKIA\naws_secret_access_key = " + marker + "\n"
	for name, c := range map[string]struct{ config, credentials, profile string }{
		"default keys":      {"[default]\nregion = eu-west-3\n", "[default]\n" + keys, ""},
		"profile default":   {"[profile default]\nregion = eu-west-3\n" + keys, "", ""},
		"region beside key": {"[default]\nregion = us-east-1", "[default]\nregion = eu-west-3\n" + keys, ""},
		"role":              {"[profile dev]\nrole_arn = arn\nsource_profile = default\nregion = eu-west-3\n", "[default]\n" + keys, "dev"},
		"sso":               {"[profile dev]\nsso_session = s\nsso_account_id = 1\nregion = eu-west-3\n", "", "dev"},
		"process":           {"[profile dev]\ncredential_process = tool\nregion=eu-west-3\n", "", "dev"},
		"saved on Windows":  {"\uFEFF[profile dev]\r\nregion = eu-west-3\r\nlogin_session = a\r\n", "", "dev"},
		"as people type":    {"[ profile  dev ] # mine\n  ; note\n  REGION : eu-west-3\n    Credential_Process=tool\n", "", "dev"},
		"quoted name":       {"[profile 'my dev']\nregion = eu-west-3\n[profile other]\nregion = x\n", "", "my dev"},
	} {
		t.Run(name, func(t *testing.T) {
			env, err := useAWS(t, c.config, c.credentials, c.profile)
			require.NoError(t, err)
			got, err := load(t, env, env.Get("AWS_PROFILE"))
			require.NoError(t, err)
			assert.Equal(t, "eu-west-3", got.Region)
			assertNoLogin(t, got)
		})
	}
}

func TestNestedSettingsAndOtherProfilesSurvive(t *testing.T) {
	env, err := useAWS(t, "[profile dev]\ns3 =\n    max_bandwidth = 4MB/s\noutput = text\n",
		"[other]\naws_access_key_id = AKIA\naws_secret_access_key = "+marker+"\n", "", "AWS_PROFILE=dev")
	require.NoError(t, err)

	written, err := os.ReadFile(env.Get("AWS_CONFIG_FILE"))
	require.NoError(t, err)
	assert.Contains(t, string(written), env.Get("AWS_PROFILE")+"]\noutput = text\ns3 = \n  max_bandwidth = 4MB/s\n")
	assert.NotContains(t, string(written), marker)
	other, err := load(t, env, "other")
	require.NoError(t, err)
	assert.Equal(t, "callback other", other.CredentialProcess)
}

func TestAServicesEndpointSurvivesThoughItsNameLooksLikeASecretOrALogin(t *testing.T) {
	for _, service := range []string{"s3", "secrets_manager", "sso_admin", "sso_oidc"} {
		endpoint := service + " = \n  endpoint_url = http://127.0.0.1:1\n"
		env, err := useAWS(t, "[default]\nservices = local\n[services local]\n"+endpoint, "", "")
		require.NoError(t, err)
		written, err := os.ReadFile(env.Get("AWS_CONFIG_FILE"))
		require.NoError(t, err)
		assert.Contains(t, string(written), "[services local]\n"+endpoint)
	}
}

func TestNoSecretIsCopied(t *testing.T) {
	for name, c := range map[string]struct{ config, credentials string }{
		"keys in the config file": {config: "[default]\naws_access_key_id = ASIA\naws_secret_access_key = KEY\naws_session_token=KEY\n"},
		"another profile's":       {config: "[profile a]\r\n  AWS_Access_Key_ID: AKIA\r\n  AWS_Secret_Access_Key: KEY\r\n"},
		"in a command":            {config: "[profile a]\ncredential_process = echo '{\"SecretAccessKey\": \"KEY\"}'\n"},
		"in no profile":           {config: "[dev]\naws_secret_access_key = KEY\n[services s]\ns3 =\n  token = KEY\n"},
		"over two lines":          {credentials: "[a]\naws_session_token = a\n  KEY\n"},
		"commented out":           {config: "[default]\n# aws_secret_access_key = KEY\n;aws_security_token = KEY"},
		"a login tool's own":      {credentials: "[default]\nmfa_secret = KEY\nidp_password = KEY\nrefresh_token = KEY\n"},
	} {
		t.Run(name, func(t *testing.T) {
			env, err := useAWS(t, strings.ReplaceAll(c.config, "KEY", marker), strings.ReplaceAll(c.credentials, "KEY", marker), "")
			require.NoError(t, err)
			for _, variable := range []string{"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"} {
				written, err := os.ReadFile(env.Get(variable))
				require.NoError(t, err)
				assert.NotContains(t, strings.ToLower(string(written)), strings.ToLower(marker))
			}
			_, err = load(t, env, env.Get("AWS_PROFILE"))
			assert.NoError(t, err)
		})
	}
}

func TestAFileThatCannotBeOpenedIsEmptyAsItIsToTheSDK(t *testing.T) {
	env := childenv.Env{"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + filepath.Join(os.DevNull, "credentials")}
	assert.NoError(t, use(&env, "", t.TempDir()))
}

func TestAProgramOnThisLibraryChoosesTheAzureEndpoint(t *testing.T) {
	env := childenv.Env{"ARM_USE_OIDC=true", "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID=c", "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID=c"}
	env.UseAzure("http://127.0.0.1:1/azure", "secret", "http://127.0.0.1:1/azure/secret")
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	config, err := azure.ConfigFromEnv()
	require.NoError(t, err)
	assert.True(t, config.UseManagedIdentity)
	_, err = azure.NewCredential(config)
	assert.NoError(t, err)
}

func TestTheEnvironmentHoldsNoKeys(t *testing.T) {
	extra := []string{"AWS_REGION=eu-west-3", "ARM_SUBSCRIPTION_ID=s"}
	for _, name := range []string{
		"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
		"AZURE_CLIENT_SECRET", "ARM_CLIENT_SECRET", "ARM_OIDC_TOKEN", "IDENTITY_HEADER", "MSI_SECRET",
	} {
		extra = append(extra, name+"="+marker)
	}
	env, err := useAWS(t, "", "", "", extra...)
	require.NoError(t, err)
	env.UseAzure("url", "secret", "url/secret")
	assert.NotContains(t, strings.Join(env, "\n"), marker)
	assert.Subset(t, env, extra[:2])
}

func TestTheEndpointIsNeverReachedThroughAProxy(t *testing.T) {
	for before, after := range map[string]string{"": "127.0.0.1", "a.test": "a.test,127.0.0.1", "*": "*"} {
		env := childenv.Env{"HTTP_PROXY=http://proxy.test", "NO_PROXY=" + before}
		env.UseAzure("url", "secret", "url/secret")
		assert.Equal(t, after, env.Get("NO_PROXY"))
		assert.Equal(t, after, env.Get("no_proxy"))
	}
}

func TestAnOversizedSharedFileIsRefused(t *testing.T) {
	_, err := useAWS(t, "", marker+strings.Repeat("\n", 16<<20), "")
	require.ErrorContains(t, err, "larger than the limit of 16 MiB")
	assert.NotContains(t, err.Error(), marker)
}

func FuzzNoLoginReachesTheChildsProfile(f *testing.F) {
	for _, seed := range []string{
		"aws_access_key_id=a\naws_secret_access_key=b", "s3 =\n  credential_process = x", "region = a\n\trole_arn: b\r\n", "=\n[",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		env, err := useAWS(t, "", "[default]\n"+body, "")
		require.NoError(t, err)
		if got, err := load(t, env, env.Get("AWS_PROFILE")); err == nil {
			assertNoLogin(t, got)
		}
	})
}

func FuzzNoSecretReachesTheCopies(f *testing.F) {
	f.Add("[profile a]\nrole_arn = r\nsource_profile = b\n[profile b]\nsource_profile = a", "")
	f.Add("[services s]\ns3 =\n  endpoint_url = x", "  ")
	f.Add("\ufeff[sso-session 'a b'] ; mine\r\nsso_region: x\r", "\t")
	f.Fuzz(func(t *testing.T, before, indent string) {
		if strings.Trim(indent, " \t") != "" || strings.Contains(before, marker) {
			t.Skip()
		}
		text := before + "\n" + indent + "aws_secret_access_key = " + marker + "\n"
		env, err := useAWS(t, text, text, "")
		require.NoError(t, err)
		for _, variable := range []string{"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"} {
			written, err := os.ReadFile(env.Get(variable))
			require.NoError(t, err)
			assert.NotContains(t, string(written), marker)
		}
	})
}
