package azure_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	githubURL    = fakecloud.MemoryURL + "/github?api-version=2.0"
	pipelinesURL = fakecloud.MemoryURL + "/pipelines"
	connectionID = "connection"
	jobToken     = "job-token"
)

func (w *world) serveGitHub() {
	w.serveAssertions("GET /github", "value", "api-version=2.0&audience=api%3A%2F%2FAzureADTokenExchange")
}

func (w *world) servePipelines() {
	w.serveAssertions("POST /pipelines", "oidcToken", "api-version=7.1&serviceConnectionId="+connectionID)
}

func (w *world) serveAssertions(pattern, field, query string) {
	w.Handle(pattern, http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
		assert.Equal(w, "Bearer "+jobToken, req.Header.Get("Authorization"))
		assert.Equal(w, query, req.URL.RawQuery)
		fmt.Fprintf(out, `{%q:%q}`, field, w.Issuer.Assertion(5*time.Minute))
	}))
}

// githubError returns the error of a login whose OIDC endpoint gives this reply.
func (w *world) githubError(status int, body string) error {
	w.Handle("/github", http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		out.WriteHeader(status)
		_, _ = io.WriteString(out, body)
	}))
	config := w.config()
	config.OIDCRequestURL, config.OIDCRequestToken = githubURL, marker
	_, err := w.login(config, tokensource.WithRetryBudget(0)).GetToken(w.Context(), armRequest)
	return err
}

func TestEachScopeGetsAnAssertionOfItsOwn(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serveGitHub()
		config := w.config()
		config.OIDCRequestURL, config.OIDCRequestToken = githubURL, jobToken
		cred := w.login(config)
		w.token(cred, scopes("x"))
		time.Sleep(6 * time.Minute)
		assert.True(w, w.Issuer.Valid(w.token(cred, scopes("y")).Token))
		time.Sleep(64 * time.Minute)
		assert.True(w, w.Issuer.Valid(w.token(cred, scopes("x")).Token))
	})
}

func TestGitHubIsAskedForTheCloudsAudience(t *testing.T) {
	for _, tc := range []struct {
		suffix string
		env    env
	}{
		{"", env{"ARM_ENVIRONMENT": "public"}},
		{"USGov", env{"ARM_ENVIRONMENT": "usgovernment"}},
		{"China", env{"ARM_ENVIRONMENT": "china"}},
		{"China", env{"AZURE_AUTHORITY_HOST": "https://Login.Partner.MicrosoftOnline.cn"}},
		{"USGov", env{"AZURE_AUTHORITY_HOST": "login.microsoftonline.us:443"}},
		{"USGov", env{"ARM_ENVIRONMENT": "usgovernment", "AZURE_AUTHORITY_HOST": "login.example.test"}},
	} {
		inWorld(t, func(w *world) {
			w.serveAssertions("GET /github", "value", "api-version=2.0&audience=api%3A%2F%2FAzureADTokenExchange"+tc.suffix)
			setenv(w, application)
			setenv(w, tc.env)
			setenv(w, env{"ARM_OIDC_REQUEST_URL": githubURL, "ARM_OIDC_REQUEST_TOKEN": jobToken})
			assert.True(w, w.Issuer.Valid(w.token(w.envLogin(), armRequest).Token))
		})
	}
}

func TestAnOIDCEndpointsFailuresAreSortedAndNeverQuoted(t *testing.T) {
	for _, tc := range []struct {
		status int
		body   string
		want   string
	}{
		{http.StatusUnauthorized, marker, "log in"},
		{http.StatusForbidden, marker, "configuration"},
		{http.StatusNotFound, marker, "configuration"},
		{http.StatusTooManyRequests, marker, "transient"},
		{http.StatusBadGateway, marker, "transient"},
		{http.StatusOK, `{"value":"` + marker, "transient"},
		{http.StatusOK, `{"other":"` + marker + `"}`, "transient"},
		{http.StatusOK, `{"value":"` + strings.Repeat("x", 1<<20) + `"}`, "transient"},
	} {
		inWorld(t, func(w *world) {
			err := w.githubError(tc.status, tc.body)
			require.ErrorContains(w, err, "GitHub Actions")
			assert.Equal(w, tc.want, kindOf(err), err)
			assertHides(w, err, marker)
			assert.Empty(w, w.Issuer.Requests())
		})
	}
}

func FuzzOIDCReply(f *testing.F) {
	f.Add(`{"value":"` + marker + `"}`)
	f.Add(`{"oidcToken":1}`)
	f.Fuzz(func(t *testing.T, body string) {
		inWorld(t, func(w *world) {
			err := w.githubError(http.StatusOK, body)
			require.Error(w, err, "the issuer trusts no made-up assertion")
			assertHides(w, err, marker)
		})
	})
}
