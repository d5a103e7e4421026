package azure_test

import (
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

func TestAValueMayBeGivenWithItsFileIfTheyAgree(t *testing.T) {
	for name, fill := range map[string]func(w *world, c *azure.Config, save func(string) string){
		"secret": func(_ *world, c *azure.Config, save func(string) string) {
			c.ClientSecret, c.ClientSecretFile = fakecloud.ClientSecret, save(fakecloud.ClientSecret)
		},
		"OIDC token": func(w *world, c *azure.Config, save func(string) string) {
			c.OIDCToken = w.Issuer.Assertion(time.Hour)
			c.OIDCTokenFile = save(c.OIDCToken)
		},
		"certificate": func(w *world, c *azure.Config, save func(string) string) {
			w.Issuer.TrustCertificate(identity().cert)
			c.Certificate, c.CertificateFile = []byte(identity().pem()), save(identity().pem())
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				config := w.config()
				fill(w, &config, func(value string) string { return writeFile(w, value+"\r\n") })
				assert.True(w, w.Issuer.Valid(w.token(w.login(config), armRequest).Token))

				fill(w, &config, func(string) string { return writeFile(w, "other") })
				_, err := azure.NewCredential(config)
				assert.ErrorContains(w, err, "keep one")
			})
		})
	}
}

func (w *world) rewrite(path, content string) {
	assert.NoError(w, os.WriteFile(path, []byte(content), 0o600))
}

func (w *world) workloadLogin(content string) (*azure.Credential, string) {
	path := writeFile(w, content)
	setenv(w, application)
	w.Setenv("AZURE_FEDERATED_TOKEN_FILE", path)
	return w.envLogin(), path
}

func TestACallerWaitsForThePlatformToRewriteItsTokenFile(t *testing.T) {
	for name, spoil := range map[string]func(w *world, path string){
		"stale":   func(*world, string) {},
		"empty":   func(w *world, path string) { w.rewrite(path, "") },
		"missing": func(w *world, path string) { assert.NoError(w, os.Remove(path)) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				cred, path := w.workloadLogin(w.Issuer.Assertion(5 * time.Minute))
				w.token(cred, scopes("first"))
				time.Sleep(10 * time.Minute)
				spoil(w, path)
				w.at(10*time.Minute+10*time.Second, func() { w.rewrite(path, w.Issuer.Assertion(5*time.Minute)) })
				assert.True(w, w.Issuer.Valid(w.token(cred, scopes("second")).Token))
			})
		})
	}
}

func TestAHalfWrittenTokenIsNotTheEnd(t *testing.T) {
	inWorld(t, func(w *world) {
		whole, config := w.Issuer.Assertion(time.Hour), w.config()
		config.OIDCTokenFile = writeFile(w, whole[:len(whole)/2])
		config.ClientOptions.Transport = transportFunc(func(req *http.Request) (*http.Response, error) {
			w.rewrite(config.OIDCTokenFile, whole)
			return w.Do(req)
		})
		assert.True(w, w.Issuer.Valid(w.token(w.login(config), armRequest).Token))
		assert.Len(w, w.Issuer.Requests(), 2)
	})
}

func TestAStaleTokenFileEndsTheLoginUntilItIsRewritten(t *testing.T) {
	inWorld(t, func(w *world) {
		config := w.config()
		config.OIDCTokenFile = writeFile(w, w.Issuer.Assertion(time.Minute))
		workload, path := w.workloadLogin(w.Issuer.Assertion(time.Minute))
		time.Sleep(10 * time.Minute)

		_, err := w.login(config).GetToken(w.Context(), armRequest)
		assert.True(w, tokensource.NeedsLogin(err), err)
		_, err = workload.GetToken(w.Context(), armRequest)
		require.True(w, tokensource.NeedsLogin(err), err)
		assert.ErrorContains(w, err, "AADSTS700024")
		assert.ErrorContains(w, err, "have a new token written to "+path)

		w.rewrite(path, w.Issuer.Assertion(time.Hour))
		time.Sleep(time.Minute)
		assert.True(w, w.Issuer.Valid(w.token(workload, armRequest).Token))
	})
}

// In radius-project/radius's pull request 12751, a file of five-minute tokens was
// rewritten in time, but azidentity kept its first reading for ten minutes.
func TestEachNewScopeReadsTheTokenFileAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		cred, path := w.workloadLogin(w.Issuer.Assertion(5 * time.Minute))
		w.token(cred, scopes("first"))
		w.at(4*time.Minute, func() { w.rewrite(path, w.Issuer.Assertion(5*time.Minute)) })
		time.Sleep(7 * time.Minute)
		w.token(cred, scopes("second"))
		assert.Len(w, w.Issuer.Requests(), 2)
	})
}

func TestASecretsFileMayBeEmptyForAMoment(t *testing.T) {
	inWorld(t, func(w *world) {
		config := w.config()
		config.ClientSecretFile = writeFile(w, fakecloud.ClientSecret)
		cred := w.login(config)
		w.rewrite(config.ClientSecretFile, "")
		w.at(50*time.Millisecond, func() { w.rewrite(config.ClientSecretFile, fakecloud.ClientSecret) })
		assert.True(w, w.Issuer.Valid(w.token(cred, armRequest).Token))
	})
}
