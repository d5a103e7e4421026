package azure_test

import (
	"encoding/base64"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

type env = map[string]string

var application = env{"ARM_TENANT_ID": fakecloud.TenantID, "ARM_CLIENT_ID": fakecloud.ClientID}

// rotatingFile returns a file whose five-minute assertion is replaced in time.
func (w *world) rotatingFile() string {
	path := writeFile(w, w.Issuer.Assertion(5*time.Minute)+"\n")
	for at := 39 * time.Minute; at < 3*time.Hour; at += 40 * time.Minute {
		w.at(at, func() { assert.NoError(w, os.WriteFile(path, []byte(w.Issuer.Assertion(5*time.Minute)), 0o600)) })
	}
	return path
}

func TestEachApplicationLoginLastsAThreeHourCreate(t *testing.T) {
	id := identity()
	pfx := id.pfx(pkcs12.Modern2023, "pw")
	for name, tc := range map[string]struct {
		grant fakecloud.Grant
		env   func(*world) env
	}{
		"secret":               {fakecloud.GrantSecret, func(*world) env { return env{"ARM_CLIENT_SECRET": fakecloud.ClientSecret} }},
		"secret, AZURE_ names": {fakecloud.GrantSecret, func(*world) env { return env{"AZURE_CLIENT_SECRET": fakecloud.ClientSecret} }},
		"secret file": {fakecloud.GrantSecret, func(w *world) env {
			return env{"ARM_CLIENT_SECRET_FILE_PATH": writeFile(w, fakecloud.ClientSecret+"\n")}
		}},
		"PEM file": {fakecloud.GrantCertificate, func(w *world) env {
			return env{"AZURE_CLIENT_CERTIFICATE_PATH": writeFile(w, id.pem()), "AZURE_CLIENT_SEND_CERTIFICATE_CHAIN": "1"}
		}},
		"PEM value": {fakecloud.GrantCertificate, func(*world) env { return env{"ARM_CLIENT_CERTIFICATE": id.pem()} }},
		"PFX file": {fakecloud.GrantCertificate, func(w *world) env {
			return env{"ARM_CLIENT_CERTIFICATE_PATH": writeFile(w, pfx), "ARM_CLIENT_CERTIFICATE_PASSWORD": "pw"}
		}},
		"PFX value": {fakecloud.GrantCertificate, func(*world) env {
			text := base64.StdEncoding.EncodeToString([]byte(pfx))
			return env{"ARM_CLIENT_CERTIFICATE": text[:76] + "\r\n" + text[76:], "ARM_CLIENT_CERTIFICATE_PASSWORD": "pw"}
		}},
		"OIDC token": {fakecloud.GrantAssertion, func(w *world) env {
			return env{"ARM_USE_OIDC": "TRUE", "ARM_OIDC_TOKEN": w.Issuer.Assertion(4 * time.Hour)}
		}},
		"OIDC file":         {fakecloud.GrantAssertion, func(w *world) env { return env{"ARM_OIDC_TOKEN_FILE_PATH": w.rotatingFile()} }},
		"workload identity": {fakecloud.GrantAssertion, func(w *world) env { return env{"AZURE_FEDERATED_TOKEN_FILE": w.rotatingFile()} }},
		"GitHub Actions": {fakecloud.GrantAssertion, func(w *world) env {
			w.serveGitHub()
			return env{"ARM_USE_OIDC": " 1 ", "ACTIONS_ID_TOKEN_REQUEST_URL": githubURL, "ACTIONS_ID_TOKEN_REQUEST_TOKEN": jobToken}
		}},
		"Azure Pipelines": {fakecloud.GrantAssertion, func(w *world) env {
			w.servePipelines()
			return env{
				"ARM_USE_OIDC": "true", "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID": connectionID,
				"SYSTEM_OIDCREQUESTURI": pipelinesURL, "SYSTEM_ACCESSTOKEN": jobToken,
				"ARM_OIDC_TOKEN": w.Issuer.Assertion(10 * time.Minute),
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.Issuer.TrustCertificate(id.cert)
				setenv(w, application)
				setenv(w, tc.env(w))
				cred := w.envLogin()
				require.NoError(w, w.create(cred, cred.Policy()))
				assert.Zero(w, w.ARM.Refusals())
				assert.Equal(w, everyFortyMinutes, w.fetchMinutes())
				for _, r := range w.Issuer.Requests() {
					assert.Equal(w, tc.grant, r.Grant)
				}
			})
		})
	}
}

func TestAFixedAssertionEndsWithAdvice(t *testing.T) {
	inWorld(t, func(w *world) {
		config := w.config()
		config.OIDCToken = w.Issuer.Assertion(5 * time.Minute)
		cred := w.login(config)
		var expired *tokensource.ExpiredTokenError
		require.ErrorAs(w, w.create(cred, cred.Policy()), &expired)
		assert.Equal(w, time.Hour, time.Since(w.start))
		assert.ErrorContains(w, expired, "AADSTS700024")
		assert.Contains(w, expired.Hint, "let the job fetch its own")
	})
}

func TestASecretRotatedInItsFileIsPickedUp(t *testing.T) {
	inWorld(t, func(w *world) {
		config := w.config()
		config.ClientSecretFile = writeFile(w, fakecloud.ClientSecret)
		cred := w.login(config)
		w.at(30*time.Minute, func() {
			w.Issuer.SetSecret("rotated")
			assert.NoError(w, os.Remove(config.ClientSecretFile))
		})
		w.at(45*time.Minute, func() { assert.NoError(w, os.WriteFile(config.ClientSecretFile, []byte("rotated"), 0o600)) })
		require.NoError(w, w.create(cred, cred.Policy()))
		assert.Zero(w, w.ARM.Refusals())
	})
}

func TestASovereignCloudUsesItsOwnAuthorityAndAudience(t *testing.T) {
	for name, want := range map[string][2]string{
		"USGovernment":    {"login.microsoftonline.us", "usgovcloudapi.net"},
		"AzureChinaCloud": {"login.chinacloudapi.cn", "chinacloudapi.cn"},
	} {
		inWorld(t, func(w *world) {
			setenv(w, application)
			setenv(w, env{"ARM_CLIENT_SECRET": fakecloud.ClientSecret, "ARM_ENVIRONMENT": name})
			config, err := azure.ConfigFromEnv()
			require.NoError(w, err)
			config.ClientOptions.Transport, config.DisableInstanceDiscovery = w.Cloud, true
			w.keepBusy(w.login(config), &arm.ClientOptions{ClientOptions: config.ClientOptions})

			require.Equal(w, []int{0, 40, 80}, w.fetchMinutes())
			for _, r := range w.Issuer.Requests() {
				assert.Equal(w, want[0], r.Host)
				assert.Contains(w, r.Scope, want[1])
			}
		})
	}
}

// keepBusy makes a request each minute for 100 minutes.
func (w *world) keepBusy(cred *azure.Credential, options *arm.ClientOptions) {
	options.PerRetryPolicies = append([]policy.Policy{cred.Policy()}, options.PerRetryPolicies...)
	client := newARMClient(cred, options)
	for range 100 {
		err := client.checkExistence(w.Context(), fakecloud.ResourceID)
		require.NoError(w, err)
		time.Sleep(time.Minute)
	}
}

func TestAPrivateAuthorityIsTheOnlyHostContacted(t *testing.T) {
	for _, variables := range []env{
		{"AZURE_AUTHORITY_HOST": "login.example.test", "ARM_DISABLE_INSTANCE_DISCOVERY": "true"},
		{"AZURE_AUTHORITY_HOST": "https://127.0.0.1:8443"},
	} {
		inWorld(t, func(w *world) {
			setenv(w, application)
			setenv(w, variables)
			w.Setenv("ARM_CLIENT_SECRET", fakecloud.ClientSecret)
			config, err := azure.ConfigFromEnv()
			require.NoError(w, err)
			config.ClientOptions.Transport = transportFunc(func(req *http.Request) (*http.Response, error) {
				assert.Contains(w, variables["AZURE_AUTHORITY_HOST"], req.URL.Host)
				return w.Do(req)
			})
			assert.True(w, w.Issuer.Valid(w.token(w.login(config), armRequest).Token))
		})
	}
}
