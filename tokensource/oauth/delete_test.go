package oauth_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource/oauth"
)

func TestDeleteLoginLeavesOnlyWhatIsNotItsToDelete(t *testing.T) {
	for stored, want := range map[string]struct{ token, err string }{
		"": {},
		`{"format": "credfresh-oauth-login", "version": 1, "refresh_token": "last"}`: {token: "last"},
		`{"format": "credfresh-oauth-login", "vers`:                                  {},
		`{"format": "credfresh-oauth-login", "version": 2}`:                          {err: "upgrade"},
		`{"format": "other", "version": 1}`:                                          {err: "something else"},
	} {
		d := newDisk()
		d.values[key] = []byte(stored)
		token, err := oauth.DeleteLogin(t.Context(), d, key)
		assert.Equal(t, want.token, token)
		if want.err == "" {
			require.NoError(t, err)
			assert.Empty(t, d.values[key])
		} else {
			require.ErrorContains(t, err, want.err)
			assert.Equal(t, stored, string(d.values[key]))
		}
	}
}

func TestDeleteLoginReturnsTheTokenOfARefreshThatIsUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDisk()
		require.NoError(t, oauth.SaveLogin(t.Context(), d, key, "first"))
		slow := &http.Client{Transport: slowRotation{}}
		go func() {
			_, err := oauth.StoredLogin(oauth.Config{TokenURL: "https://issuer.test", ClientID: "cli", HTTPClient: slow}, d, key).Token(t.Context())
			assert.NoError(t, err)
		}()
		synctest.Wait()

		token, err := oauth.DeleteLogin(t.Context(), d, key)
		require.NoError(t, err)
		assert.Equal(t, "second", token)
		synctest.Wait()
		assert.Empty(t, d.values[key])
	})
}

type slowRotation struct{}

func (slowRotation) RoundTrip(*http.Request) (*http.Response, error) {
	time.Sleep(time.Second)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"access_token": "a", "refresh_token": "second"}`))}, nil
}
