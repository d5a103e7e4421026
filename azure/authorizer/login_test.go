package authorizer_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/go-azure-sdk/sdk/auth"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/credfresh/credfresh/tokensource"
)

var (
	managedIdentity = auth.Credentials{EnableAuthenticatingUsingManagedIdentity: true}
	gitHub          = auth.Credentials{EnableAuthenticationUsingGitHubOIDC: true, OIDCTokenRequestURL: issuerURL + pipelinePath, OIDCTokenRequestToken: "job"}
)

func newPFX(t *testing.T) []byte {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	pfx, err := pkcs12.Passwordless.Encode(key, certificate, nil, "")
	require.NoError(t, err)
	return pfx
}

func entraSays(description string) http.HandlerFunc {
	return answer(http.StatusUnauthorized, `{"error":"invalid_client","error_description":"`+description+`"}`)
}

func TestEachLoginIsRenewedReplacedAndEnded(t *testing.T) {
	for name, c := range map[string]struct {
		proof  auth.Credentials
		ending http.HandlerFunc
		says   string
	}{
		"secret": {
			auth.Credentials{EnableAuthenticatingUsingClientSecret: true, ClientSecret: secret},
			answer(http.StatusUnauthorized, secretExpired), "create a new client secret",
		},
		"certificate": {
			auth.Credentials{EnableAuthenticatingUsingClientCertificate: true, ClientCertificateData: newPFX(t)},
			entraSays("AADSTS700027: Client assertion contains an invalid signature. [Reason - The key used is expired.]"), "register a new certificate",
		},
		"OIDC token": {
			auth.Credentials{EnableAuthenticationUsingOIDC: true, OIDCAssertionToken: assertion},
			entraSays("AADSTS700024: Client assertion is not within its valid time range: " + assertion), "supply a new OIDC token",
		},
		"GitHub": {
			gitHub, entraSays("AADSTS700213: No matching federated identity record found."), "give the application a federated credential",
		},
		"Azure Pipelines": {
			auth.Credentials{
				EnableAuthenticationUsingADOPipelineOIDC: true, ADOPipelineServiceConnectionID: "connection",
				OIDCTokenRequestURL: issuerURL + pipelinePath, OIDCTokenRequestToken: "job",
			},
			entraSays("AADSTS7000112: The application is disabled."), "the application is enabled",
		},
		"managed identity": {
			managedIdentity, answer(http.StatusBadRequest, `{"error":"invalid_request","error_description":"Identity not found"}`), "Identity not found",
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.ending = c.ending
				client := w.client(w.wrap(w.login(c.proof)))
				require.NoError(t, create(w.ctx, client))
				assert.Zero(t, w.api.Refusals())
				assert.Len(t, w.issuer.Fetches(), 5)

				w.issuer.Revoke()
				require.NoError(t, get(w.ctx, client))
				assert.Equal(t, 1, w.api.Refusals())

				w.issuer.LogOut()
				time.Sleep(59 * time.Minute)
				require.NoError(t, get(w.ctx, client), "the token still works")
				time.Sleep(time.Minute)
				err := get(w.ctx, client)
				require.True(t, tokensource.IsFatal(err) && !tokensource.IsOutage(err), err)
				assert.ErrorContains(t, err, c.says)
				assert.NotContains(t, err.Error(), "log in again", "an application cannot")
				assert.NotContains(t, err.Error(), assertion)
			})
		})
	}
}

func TestAManagedIdentityThatIsUpdatingIsWaitedFor(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.entra = func(reply http.ResponseWriter, _ *http.Request) {
			if time.Since(w.began) < 70*time.Second {
				reply.WriteHeader(http.StatusGone)
				return
			}
			_, _ = fmt.Fprint(reply, `{"access_token":"a-token","expires_in":"3600"}`)
		}
		_, err := w.wrap(w.login(managedIdentity)).Token(w.ctx, nil)
		assert.NoError(t, err)
	})
}

func TestARevokedTokenThatAManagedIdentityRepeatsIsTyped(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.entra = answer(http.StatusOK, `{"access_token":"always-the-same","expires_in":"86399"}`)
		err := get(w.ctx, w.client(w.wrap(w.login(managedIdentity))))
		require.ErrorIs(t, err, tokensource.ErrExpiredToken)
		assert.NotContains(t, err.Error(), "log in", "no person can")
	})
}

func TestAPipelineThatRefusesItsJobIsNamed(t *testing.T) {
	for _, status := range []int{http.StatusUnauthorized, http.StatusNotFound} {
		inWorld(t, func(t *testing.T, w *world) {
			w.pipeline = answer(status, `{"message":"The job has ended."}`)
			_, err := w.wrap(w.login(gitHub)).Token(w.ctx, nil)
			require.True(t, tokensource.IsFatal(err) && !tokensource.IsOutage(err), err)
			assert.Regexp(t, "request for an OIDC token .*The job has ended", err)
		})
	}
}
