package oauth_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func TestTheCacheOfXOAuth2FollowsTheRenewer(t *testing.T) {
	for name, c := range map[string]struct {
		script tokentest.Script
		every  time.Duration
	}{
		"an hour":     {tokentest.Script{Latency: 200 * time.Millisecond}, 40 * time.Minute},
		"ten seconds": {tokentest.Script{Lifetime: 10 * time.Second}, 5 * time.Second},
		"no expiry":   {tokentest.Script{OmitExpiry: true}, 5 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := start(t, tokentest.NewIssuer(c.script))
				cached := oauth2.ReuseTokenSource(nil, oauth.TokenSource(p.Renewer))
				seen := map[string]bool{}
				for end := time.Now().Add(3*c.every + 3*time.Second); time.Now().Before(end); time.Sleep(time.Second) {
					token, err := cached.Token()
					require.NoError(t, err)
					seen[token.AccessToken] = true
				}
				assert.Len(t, seen, 4)
			})
		})
	}
}

func TestTokensStayValidThroughAnOutageAndThenFailWithTheTypedError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{})
		ts := oauth.TokenSource(start(t, issuer).Renewer)
		client := oauth2.NewClient(context.WithValue(t.Context(), oauth2.HTTPClient, &http.Client{Transport: tokentest.NewAPI(issuer)}), ts)
		for range 60 {
			resp, err := client.Get("https://api.invalid/")
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
			require.Equal(t, http.StatusOK, resp.StatusCode)
			token, err := ts.Token()
			require.NoError(t, err)
			assert.True(t, token.Valid())
			issuer.LogOut()
			time.Sleep(time.Minute)
		}
		_, err := client.Get("https://api.invalid/")
		assert.ErrorIs(t, err, tokensource.ErrExpiredToken)
	})
}
