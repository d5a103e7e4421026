package oauth_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

// A passwordIssuer knows the password "right" and every scope but "unknown".
type passwordIssuer struct {
	status  int
	body    string
	refused int
}

func (i *passwordIssuer) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case req.FormValue("scope") == "unknown":
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error":"invalid_scope"}`)
	case req.FormValue("password") == "right":
		fmt.Fprint(w, `{"access_token":"example","expires_in":3600}`)
	default:
		i.refused++
		w.WriteHeader(i.status)
		fmt.Fprint(w, i.body)
	}
	return w.Result(), nil
}

var passwordAccounts atomic.Int32

func TestAStalePasswordLocksNoAccountWhateverTheScopes(t *testing.T) {
	for _, i := range []*passwordIssuer{
		{status: http.StatusBadRequest, body: `{"error":"invalid_grant"}`},
		{status: http.StatusUnauthorized}, // which may be about the client, so each style is tried
	} {
		synctest.Test(t, func(t *testing.T) {
			user := fmt.Sprint("user-", passwordAccounts.Add(1))
			renewer := func(password, scope string) *tokensource.Renewer[string] {
				return tokensource.New(oauth.ClientCredentials(oauth.Config{
					TokenURL: "https://login.test/token", ClientID: "app", ClientSecret: "example-secret", Scopes: []string{scope},
					Params:     url.Values{"grant_type": {"password"}, "username": {user}, "password": {password}},
					HTTPClient: &http.Client{Transport: i},
				}), tokensource.WithLogger(slog.New(slog.DiscardHandler)))
			}
			failing := []*tokensource.Renewer[string]{renewer("stale", "read"), renewer("stale", "write"), renewer("right", "unknown")}
			for range 90 {
				for _, r := range failing {
					_, err := r.Token(t.Context())
					require.True(t, tokensource.IsFatal(err), err)
				}
				time.Sleep(10 * time.Second)
			}
			assert.Equal(t, 4, i.refused)
			_, err := renewer("right", "read").Token(t.Context())
			assert.NoError(t, err, "a wrong scope does not count against a password")
		})
	}
}

// A panickingOnce is a client's transport with a bug that shows in its first request.
type panickingOnce struct {
	passwordIssuer
	panicked bool
}

func (p *panickingOnce) RoundTrip(req *http.Request) (*http.Response, error) {
	if !p.panicked {
		p.panicked = true
		panic("a bug")
	}
	return p.passwordIssuer.RoundTrip(req)
}

func TestAPanicDoesNotHoldAPasswordBackForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := tokensource.New(oauth.ClientCredentials(oauth.Config{
			TokenURL: "https://login.test/token", ClientID: "app", ClientSecret: "example-secret",
			Params:     url.Values{"grant_type": {"password"}, "username": {fmt.Sprint("user-", passwordAccounts.Add(1))}, "password": {"right"}},
			HTTPClient: &http.Client{Transport: &panickingOnce{}},
		}), tokensource.WithLogger(slog.New(slog.DiscardHandler)))
		defer r.Close()
		assert.Eventually(t, func() bool { _, err := r.Token(t.Context()); return err == nil }, time.Minute, 5*time.Second)
	})
}
