package oauth_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

// replies holds the lifetime that each states, or zero.
var replies = map[string]time.Duration{
	`{"access_token":"A","token_type":"Bearer","expires_in":3599}`:          3599 * time.Second,
	`{"access_token":"A","token_type":"bearer","expires_in":"3599"}`:        3599 * time.Second,
	`{"access_token":"A","token_type":"N_A","expires_in":3599.5}`:           3599500 * time.Millisecond,
	`{"access_token":"A","token_type":"BearerToken","expires_in":3.6e3}`:    time.Hour,
	`{"ok":true,"access_token":"A","scope":["a"],"team":{},"error":null}`:   0,
	"\ufeff\r\n{\"access_token\": \"A\",\r\n\"expires_in\": \" 60 \"}\r\n":  time.Minute,
	"access_token=A&expires_in=28800&scope=repo%2Cgist&token_type=bearer\n": 8 * time.Hour,
	`{"access_token":"A","expires_in":99999999999999999999}`:                (1<<31 - 1) * time.Second,
	`{"access_token":"A","expires_in":946688400}`:                           time.Hour, // a date: virtual time starts at 946684800
	`{"access_token":"A","expires_in":"3600s"}`:                             time.Hour,
	`{"access_token":"A","expires_in":0}`:                                   0,
	`{"access_token":"A","expires_in":null}`:                                0,
	`{"access_token":"A","expires_in":"NaN"}`:                               0,
	`{"access_token":"A","expires_in":""}`:                                  0,
}

func TestRepliesAsIssuersSendThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for body, lifetime := range replies {
			token, err := oauth.ClientCredentials(served(answer(200, body))).Token(t.Context())
			require.NoError(t, err, body)
			assert.Equal(t, "A", token.Value, body)
			assert.Equal(t, lifetime, token.Expiry.Sub(token.IssuedAt), body)
			assert.Equal(t, lifetime == 0, token.Expiry.IsZero(), body)
		}
	})
}

func TestTheLifetimeCountsFromTheRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		i.beforeReplying(func() { time.Sleep(30 * time.Second) })
		assert.Equal(t, time.Hour-30*time.Second, time.Until(fetch(t, oauth.ClientCredentials(i.config())).Expiry))
	})
}

func TestRenewalFollowsTheReply(t *testing.T) {
	for body, want := range map[string]time.Duration{
		`{"access_token":"A"}`: 5 * time.Minute,
		`{"access_token":"A","expires_in":86400,"refresh_in":43200}`: 12 * time.Hour,
	} {
		synctest.Test(t, func(t *testing.T) {
			config, d := served(answer(200, body)), newDisk()
			require.NoError(t, oauth.SaveLogin(t.Context(), d, key, "R"))
			for _, source := range []tokensource.Source[string]{oauth.ClientCredentials(config), oauth.StoredLogin(config, d, key)} {
				assert.Equal(t, want, time.Until(fetch(t, start(t, source)).RenewAt), body)
			}
		})
	}
}

func TestATokenThatIsNoBearerTokenIsPermanent(t *testing.T) {
	err := failure(t, oauth.ClientCredentials(served(answer(200, `{"access_token":"A","token_type":"DPoP"}`))))
	require.ErrorContains(t, err, "dpop")
	assert.True(t, tokensource.IsFatal(err))
}

func TestAnOversizedReplyIsRefused(t *testing.T) {
	body := `{"access_token":"` + strings.Repeat("a", 128<<10) + `"}`
	assert.ErrorContains(t, failure(t, oauth.ClientCredentials(served(answer(200, body)))), "limit of 128 KiB")
}

func FuzzReply(f *testing.F) {
	for body := range replies {
		f.Add(uint8(0), body)
	}
	f.Add(uint8(200), `{"error":"invalid_grant","error_description":"a\r\nb"}`)
	f.Fuzz(func(t *testing.T, status uint8, body string) {
		token, err := oauth.ClientCredentials(served(answer(200+int(status), body))).Token(t.Context())
		if err != nil {
			assert.Less(t, len(err.Error()), 1000)
			assert.NotContains(t, err.Error(), "\n")
			return
		}
		assert.NotEmpty(t, token.Value)
		assert.NotContains(t, token.Value, "\n")
		assert.False(t, token.Expiry.Before(token.IssuedAt))
	})
}
