package azure_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// redirecting returns a client whose requests for paths that end in suffix are
// redirected to another host, and the number of requests which reached it.
func (w *world) redirecting(suffix string, status int) (*http.Client, *int) {
	followed := 0
	return &http.Client{Transport: roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		if req.URL.Host == "elsewhere.invalid" {
			followed++
			req.Host = "login.microsoftonline.com"
		} else if strings.HasSuffix(req.URL.Path, suffix) {
			return replying(status, "", "Location", "https://elsewhere.invalid"+req.URL.Path)(req)
		}
		return w.Do(req)
	})}, &followed
}

func TestNoSecretFollowsARedirect(t *testing.T) {
	for name, tc := range map[string]struct {
		path  string
		login func(*world, *azure.Config)
	}{
		"secret":      {"/token", func(_ *world, c *azure.Config) { c.ClientSecret = fakecloud.ClientSecret }},
		"certificate": {"/token", func(_ *world, c *azure.Config) { c.Certificate = []byte(identity().pem()) }},
		"assertion":   {"/token", func(w *world, c *azure.Config) { c.OIDCToken = w.Issuer.Assertion(time.Hour) }},
		"GitHub":      {"/github", func(_ *world, c *azure.Config) { c.OIDCRequestURL, c.OIDCRequestToken = githubURL, jobToken }},
		"Pipelines": {"/pipelines", func(_ *world, c *azure.Config) {
			c.OIDCRequestURL, c.OIDCRequestToken, c.ServiceConnectionID = pipelinesURL, jobToken, connectionID
		}},
		"identity header": {"/identity", func(w *world, c *azure.Config) { setenv(w, appService); c.UseManagedIdentity = true }},
	} {
		for _, status := range []int{301, 302, 303, 307, 308} {
			t.Run(fmt.Sprint(name, status), func(t *testing.T) {
				inWorld(t, func(w *world) {
					config := w.config()
					client, followed := w.redirecting(tc.path, status)
					config.ClientOptions.Transport = client
					tc.login(w, &config)
					_, err := w.login(config, tokensource.WithRetryBudget(0)).GetToken(w.Context(), armRequest)
					assert.ErrorContains(w, err, fmt.Sprint(status))
					assert.Zero(w, *followed)
					assert.Nil(w, client.CheckRedirect, "the caller's client is left as it was")
				})
			})
		}
	}
}

func TestAClientHiddenInATransportSendsNoSecretOn(t *testing.T) {
	inWorld(t, func(w *world) {
		config := w.config()
		client, followed := w.redirecting("/token", http.StatusTemporaryRedirect)
		config.ClientSecret, config.ClientOptions.Transport = fakecloud.ClientSecret, transportFunc(client.Do)
		_, err := w.login(config).GetToken(w.Context(), armRequest)
		assert.ErrorContains(w, err, "307")
		assert.Zero(w, *followed)
	})
}

func TestTheDefaultTransportFollowsNoRedirect(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
		requests.Add(1)
		http.Redirect(out, req, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	setenv(t, env{"IDENTITY_ENDPOINT": server.URL, "IDENTITY_HEADER": "header"})
	cred := must(azure.NewCredential(azure.Config{UseManagedIdentity: true}, tokensource.WithRetryBudget(0)))
	defer cred.Close()
	_, err := cred.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: armRequest.Scopes})
	require.ErrorContains(t, err, "307")
	assert.EqualValues(t, 1, requests.Load())
}

func TestAnAuthoritysMetadataMayMove(t *testing.T) {
	inWorld(t, func(w *world) {
		config := w.config()
		client, followed := w.redirecting("/openid-configuration", http.StatusFound)
		config.ClientSecret, config.ClientOptions.Transport = fakecloud.ClientSecret, client
		assert.True(w, w.Issuer.Valid(w.token(w.login(config), armRequest).Token))
		assert.Equal(w, 1, *followed)
	})
}
