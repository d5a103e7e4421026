package oauth_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

// abandonMark leaves the mark of a process that ended before it sent the token.
func abandonMark(t *testing.T, i *issuer, d *disk) {
	t.Helper()
	l, config := &link{disk: d}, i.config()
	l.fail(unconfirmed)
	config.Scopes = []string{"another"}
	require.Error(t, failure(t, oauth.StoredLogin(config, l, key)))
	require.Contains(t, d.get(), "in_use")
}

func TestAnAbandonedMarkCostsNoRequest(t *testing.T) {
	t.Run("with an access token", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			i, d := loggedIn(t)
			a, b := join(t, i, d), join(t, i, d)
			require.NoError(t, a.call(i))
			abandonMark(t, i, d)
			poll(t, i, 59*time.Minute+25*time.Second, a, b)
			assert.Equal(t, 1, i.requests(), "it is left alone")
			poll(t, i, 20*time.Second, a, b)
			synctest.Wait() // the exchange may fall at this very moment
			assert.Equal(t, 2, i.requests(), "until just before the end")
		})
	})
	t.Run("with none", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			i, d := loggedIn(t)
			abandonMark(t, i, d)
			assert.NoError(t, join(t, i, d).call(i))
		})
	})
	t.Run("with a short fetch timeout", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			i, d := loggedIn(t)
			abandonMark(t, i, d)
			assert.NoError(t, join(t, i, d, tokensource.WithFetchTimeout(time.Second)).call(i))
		})
	})
	t.Run("with only one attempt", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			i, d := loggedIn(t)
			abandonMark(t, i, d)
			fetch(t, oauth.StoredLogin(i.config(), d, key))
		})
	})
}

func TestAFailedTakeoverLeavesTheMarkInPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := loggedIn(t)
		abandonMark(t, i, d)
		want := d.get()
		i.answerWith(answer(503, ""))
		require.Error(t, join(t, i, d).call(i))
		synctest.Wait()
		assert.NotZero(t, i.requests())
		assert.Equal(t, want, d.get())
	})
}

func TestATakeoverThatIsRefusedTellsEveryProcessPromptly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := loggedIn(t)
		abandonMark(t, i, d)
		i.revokeLogins()
		began := time.Now()
		var wg sync.WaitGroup
		for range 40 {
			wg.Go(func() { assert.ErrorContains(t, join(t, i, d).call(i), "invalid_grant") })
		}
		wg.Wait()
		assert.Less(t, time.Since(began), 20*time.Second)
	})
}

// While the store fails for everyone, a mark grows old though its holder is
// alive and has the successor.
func TestTheHolderSavesFirstWhenAStoreComesBack(t *testing.T) {
	for name, f := range map[string]fault{"down": down, "full": lost} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				i, d := loggedIn(t)
				l := failSave(i, d, f)
				fetch(t, oauth.StoredLogin(i.config(), l, key))
				other := oauth.StoredLogin(i.config(), l, key)
				require.Error(t, failure(t, other))

				time.Sleep(10*time.Minute + time.Millisecond) // just after one of the holder's attempts
				l.fail(healthy)
				_, err := other.Token(t.Context())
				assert.NoError(t, err)
				time.Sleep(time.Minute)
				assert.Zero(t, i.reused())
				assert.Equal(t, 1, i.requests())
			})
		})
	}
}

func TestAnUnconfirmedTakeoverDoesNotSkipTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := loggedIn(t)
		holder, l := failSave(i, d, lost), &link{disk: d}
		fetch(t, oauth.StoredLogin(i.config(), holder, key))
		time.Sleep(10 * time.Minute)
		other := oauth.StoredLogin(i.config(), l, key)
		l.fail(unconfirmed)
		require.ErrorIs(t, failure(t, other), errWrite)

		l.fail(healthy)
		time.AfterFunc(time.Second/2, func() { holder.fail(healthy) })
		_, err := other.Token(t.Context())
		assert.NoError(t, err)
		time.Sleep(time.Minute)
		assert.Zero(t, i.reused())
	})
}
