package oauth_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/share"
)

func join(t *testing.T, i *issuer, store share.Store, opts ...tokensource.Option) *process {
	return start(t, oauth.StoredLogin(i.config(), store, key), opts...)
}

func TestProcessesMakeOneRefreshPerRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := loggedIn(t)
		i.beforeReplying(func() { time.Sleep(time.Second) })
		var fleet []*process
		for range 8 {
			fleet = append(fleet, join(t, i, d))
		}
		poll(t, i, 130*time.Minute, fleet...)
		assert.Equal(t, 4, i.requests(), "at 0, 40, 80 and 120 minutes")

		i.revokeAccess()
		poll(t, i, time.Minute, fleet...)
		assert.Equal(t, 5, i.requests(), "a refused token is replaced once for all")
		assert.Zero(t, i.reused())
	})
}

func TestGoroutinesNeverSendOneRefreshTokenTwice(t *testing.T) {
	i, d := loggedIn(t)
	for _, source := range []tokensource.Source[string]{oauth.StoredLogin(i.config(), d, key), oauth.RefreshToken(i.config(), i.logIn())} {
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() {
				_, err := source.Token(t.Context())
				assert.NoError(t, err)
			})
		}
		wg.Wait()
	}
	assert.Zero(t, i.reused())
}

func TestALoginOutlastsItsProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, store := newIssuer(), share.Dir(t.TempDir())
		configured := i.logIn()
		run := func() string {
			require.NoError(t, oauth.SaveLogin(t.Context(), store, key, configured))
			return fetch(t, oauth.StoredLogin(i.config(), store, key)).Value
		}
		first := run()
		assert.Equal(t, first, run(), "the stored access token serves")
		for range 3 {
			time.Sleep(24 * time.Hour)
			assert.NotEqual(t, first, run())
		}
		assert.Equal(t, 4, i.requests())
		assert.Zero(t, i.reused())
	})
}

func TestAnOldConfigurationDoesNotUndoANewLogin(t *testing.T) {
	i, d := newIssuer(), newDisk()
	old := i.logIn()
	require.NoError(t, oauth.SaveLogin(t.Context(), d, key, old))
	fetch(t, oauth.StoredLogin(i.config(), d, key))
	require.NoError(t, oauth.SaveLogin(t.Context(), d, key, i.logIn()))
	want := d.get()
	require.NoError(t, oauth.SaveLogin(t.Context(), d, key, old+"\r\n"))
	assert.Equal(t, want, d.get())
}

func TestANewLoginDropsTheOldAccessToken(t *testing.T) {
	i, d := loggedIn(t)
	old := fetch(t, oauth.StoredLogin(i.config(), d, key))
	require.NoError(t, oauth.SaveLogin(t.Context(), d, key, i.logIn()))
	assert.NotEqual(t, old.Value, fetch(t, oauth.StoredLogin(i.config(), d, key)).Value)
}

func TestEachScopeOfALoginHasItsOwnAccessToken(t *testing.T) {
	i, d := loggedIn(t)
	token := func(scopes ...string) string {
		config := i.config()
		config.Scopes = scopes
		return fetch(t, oauth.StoredLogin(config, d, key)).Value
	}
	read, both := token("read"), token("read", "write")
	assert.NotEqual(t, read, both)
	assert.Equal(t, read, token("read"))
	assert.Equal(t, both, token("write read"))
	assert.Equal(t, 2, i.requests())
}

func TestAReplyWithNoRefreshTokenKeepsTheOldOne(t *testing.T) {
	i, d := loggedIn(t)
	i.answerWith(answer(200, `{"access_token":"A"}`))
	source := oauth.StoredLogin(i.config(), d, key)
	fetch(t, source)
	assert.NotContains(t, d.get(), "in_use")
	fetch(t, source)
	assert.Equal(t, "refresh-1", i.forms[1].Get("refresh_token"))
}

func TestTheRefreshTokenInAnUnusableReplyIsSaved(t *testing.T) {
	for _, rest := range []string{``, `,"access_token":7e999,"token_type":"DPoP"`, `,"access_token":"A","expires_in":-1`, `,"access_token":"A\nB"`} {
		i, d := loggedIn(t)
		i.answerWith(answer(200, `{"refresh_token":"successor"`+rest+`}`))
		require.Error(t, failure(t, oauth.StoredLogin(i.config(), d, key)))
		assert.Contains(t, d.get(), `"refresh_token": "successor"`)
	}
}

func TestARevokedLoginEndsInTheTypedErrorAndANewOneIsPickedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := loggedIn(t)
		config := i.config()
		config.Hint = `run "acme login"`
		p := start(t, oauth.StoredLogin(config, d, key))
		require.NoError(t, p.call(i))
		i.revokeLogins()
		poll(t, i, 59*time.Minute, p)
		assert.Contains(t, p.logged(), "invalid_grant", "a warning comes first")

		time.Sleep(2 * time.Minute)
		_, err := p.Token(t.Context())
		require.ErrorIs(t, err, tokensource.ErrExpiredToken)
		assert.EqualError(t, err, `oauth client app at issuer.invalid: token expired at 01:00 UTC and cannot be renewed: `+
			`the issuer answered 400 Bad Request: invalid_grant; run "acme login"`)

		require.NoError(t, oauth.SaveLogin(t.Context(), d, key, i.logIn()))
		time.Sleep(5 * time.Second)
		assert.NoError(t, p.call(i))
	})
}

func TestALoginSavedDuringARefreshWins(t *testing.T) {
	for name, revoked := range map[string]bool{"the refresh succeeds": false, "the refresh is refused": true} {
		t.Run(name, func(t *testing.T) {
			i, d := loggedIn(t)
			if revoked {
				i.revokeLogins()
			}
			newer := i.logIn()
			i.beforeReplying(sync.OnceFunc(func() { assert.NoError(t, oauth.SaveLogin(t.Context(), d, key, newer)) }))
			source := oauth.StoredLogin(i.config(), d, key)
			fetch(t, source)
			fetch(t, source)
			assert.Equal(t, newer, i.forms[1].Get("refresh_token"))
		})
	}
}

func TestNoLoginAsksForOne(t *testing.T) {
	i := newIssuer()
	err := failure(t, oauth.StoredLogin(i.config(), newDisk(), key))
	require.ErrorIs(t, err, tokensource.ErrExpiredToken)
	assert.ErrorContains(t, err, `there is no login "login"`)
	assert.Zero(t, i.requests())
}

func TestAnOutageLeavesTheLoginAsItWas(t *testing.T) {
	i, d := loggedIn(t)
	want := d.get()
	i.answerWith(answer(http.StatusBadGateway, "<html>"))
	assert.False(t, tokensource.IsFatal(failure(t, oauth.StoredLogin(i.config(), d, key))))
	assert.Equal(t, want, d.get())
}

func TestANewcomerUsesTheStoredTokenThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := loggedIn(t)
		fetch(t, oauth.StoredLogin(i.config(), d, key))
		time.Sleep(45 * time.Minute)
		i.answerWith(answer(503, ""))
		p := join(t, i, d)
		require.NoError(t, p.call(i))
		assert.Contains(t, p.logged(), "503")
	})
}

func TestAStoredTokenThatWasRevokedTooIsReplaced(t *testing.T) {
	i, d := loggedIn(t)
	idle, busy := join(t, i, d), join(t, i, d)
	require.NoError(t, idle.call(i))
	require.NoError(t, busy.call(i))
	i.revokeAccess()
	require.NoError(t, busy.call(i))
	i.revokeAccess()
	assert.NoError(t, idle.call(i))
}

func TestALoginInMemoryFollowsRotationAndWarnsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		p := start(t, oauth.RefreshToken(i.config(), "\ufeff"+i.logIn()+"\r\n"))
		poll(t, i, 3*time.Hour, p)
		assert.Equal(t, 5, i.requests())
		assert.Equal(t, 1, strings.Count(p.logged(), "level=WARN"))
	})
}

func TestWhatIsNoRefreshTokenIsRefused(t *testing.T) {
	for token, want := range map[string]string{"\r\n": "empty", "a\nb": "one line", strings.Repeat("a", 129<<10): "128 KiB"} {
		i, d := loggedIn(t)
		before := d.get()
		require.ErrorContains(t, oauth.SaveLogin(t.Context(), d, key, token), want)
		assert.Equal(t, before, d.get())
		err := failure(t, oauth.RefreshToken(i.config(), token))
		require.ErrorContains(t, err, want)
		assert.True(t, tokensource.IsFatal(err))
	}
}

func TestACrowdOfNewcomersGetsTheStoredTokenThroughAnOutage(t *testing.T) {
	for _, failsAfter := range []time.Duration{0, 5 * time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			i, d := loggedIn(t)
			fetch(t, oauth.StoredLogin(i.config(), d, key))
			time.Sleep(41 * time.Minute)
			i.answerWith(func(w http.ResponseWriter, req *http.Request) {
				select {
				case <-time.After(failsAfter):
				case <-req.Context().Done():
				}
				answer(503, "")(w, req)
			})
			var wg sync.WaitGroup
			for range 20 {
				wg.Go(func() { assert.NoError(t, join(t, i, d).call(i)) })
			}
			wg.Wait()
		})
	}
}

func TestALoginMayHaveTheLongestKey(t *testing.T) {
	i, store := newIssuer(), share.Dir(t.TempDir())
	for _, length := range []int{1017, 1018, 1024} {
		key := strings.Repeat("k", length)
		require.NoError(t, oauth.SaveLogin(t.Context(), store, key, i.logIn()))
		fetch(t, oauth.StoredLogin(i.config(), store, key))
	}
	assert.ErrorContains(t, oauth.SaveLogin(t.Context(), store, strings.Repeat("k", 1025), "R"), "1 to 1024 bytes")
}
