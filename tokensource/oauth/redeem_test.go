package oauth_test

import (
	"context"
	"fmt"
	"math/rand/v2"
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
)

func TestATokenIsMarkedBeforeItIsRedeemed(t *testing.T) {
	i, d := loggedIn(t)
	var during string
	i.beforeReplying(func() { during = d.get() })
	fetch(t, oauth.StoredLogin(i.config(), d, key))
	assert.Contains(t, during, "in_use")
	assert.NotContains(t, d.get(), "in_use")
}

func TestATokenThatCannotBeMarkedIsNotRedeemed(t *testing.T) {
	for _, f := range []fault{lost, unconfirmed} {
		i, d := loggedIn(t)
		l := &link{disk: d}
		l.fail(f)
		source := oauth.StoredLogin(i.config(), l, key)
		require.ErrorIs(t, failure(t, source), errWrite)
		assert.Zero(t, i.requests())

		l.fail(healthy)
		fetch(t, source)
	}
}

func TestCloseWaitsForTheNewTokenToBeSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := loggedIn(t)
		i.beforeReplying(func() { time.Sleep(20 * time.Second) })
		p := join(t, i, d)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := p.Token(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NoError(t, p.Close())
		assert.Contains(t, d.get(), `"refresh_token": "refresh-2"`)
	})
}

func TestAReplyThatOutlastsTheFetchTimeoutIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := loggedIn(t)
		i.beforeReplying(func() { time.Sleep(12 * time.Second) })
		require.NoError(t, join(t, i, d, tokensource.WithFetchTimeout(2*time.Second)).call(i))
		assert.Equal(t, 1, i.requests())
	})
}

func TestAnIssuerThatNeverAnswersIsGivenUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := loggedIn(t)
		i.answerWith(func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() })
		source, began := oauth.StoredLogin(i.config(), d, key), time.Now()
		assert.False(t, tokensource.IsFatal(failure(t, source)))
		assert.Equal(t, time.Minute, time.Since(began))
		i.answerWith(nil)
		fetch(t, source)
	})
}

// failSave returns a link whose writes fail from the next refresh on.
func failSave(i *issuer, d *disk, f fault) *link {
	l := &link{disk: d}
	i.beforeReplying(sync.OnceFunc(func() { l.fail(f) }))
	return l
}

func TestAFailedSaveIsRetriedWhileOthersWait(t *testing.T) {
	for name, f := range map[string]fault{"lost": lost, "unconfirmed": unconfirmed} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				i, d := loggedIn(t)
				other := join(t, i, d)
				require.NoError(t, other.call(i))
				time.Sleep(time.Minute)

				l := failSave(i, d, f)
				holder := join(t, i, l, tokensource.WithBuffer(30*time.Minute))
				poll(t, i, 55*time.Minute, holder, other)
				// A second attempt finds that an unconfirmed write has landed.
				assert.Equal(t, f == lost, strings.Contains(holder.logged(), "could not save the refresh"))
				assert.Equal(t, 2, i.requests())

				l.fail(healthy)
				require.NoError(t, holder.Close())
				poll(t, i, 2*time.Hour, other)
				assert.Equal(t, f == lost, strings.Contains(holder.logged(), "now saved"))
				assert.Zero(t, i.reused())
			})
		})
	}
}

func TestAProcessWithNoAccessTokenStillGivesTheHolderTimeToSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := loggedIn(t)
		l := failSave(i, d, lost)
		require.NoError(t, join(t, i, l).call(i))
		time.AfterFunc(3500*time.Millisecond, func() { l.fail(healthy) })
		require.NoError(t, join(t, i, d).call(i))
		assert.Equal(t, 1, i.requests())
	})
}

func TestAnUnsavedTokenIsNotRedeemed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := loggedIn(t)
		l := failSave(i, d, lost)
		source := oauth.StoredLogin(i.config(), l, key)
		fetch(t, source)
		require.ErrorContains(t, failure(t, source), "not saved yet")
		l.fail(healthy)
		fetch(t, source)
		assert.Equal(t, "refresh-2", i.forms[1].Get("refresh_token"))
	})
}

func TestALateSaveDoesNotOverwriteANewLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := loggedIn(t)
		l := failSave(i, d, lost)
		fetch(t, oauth.StoredLogin(i.config(), l, key))
		require.NoError(t, oauth.SaveLogin(t.Context(), d, key, i.logIn()))
		want := d.get()
		l.fail(healthy)
		time.Sleep(time.Minute)
		assert.Equal(t, want, d.get())
	})
}

func TestALogoutIsNotUndoneByARefreshUnderWay(t *testing.T) {
	i, d := loggedIn(t)
	i.beforeReplying(func() { d.set("") })
	source := oauth.StoredLogin(i.config(), d, key)
	fetch(t, source)
	assert.Empty(t, d.get())
	assert.ErrorIs(t, failure(t, source), tokensource.ErrExpiredToken)
}

func TestAShortLivedProcessOutstaysABriefFailureToSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i, d := loggedIn(t)
		l := failSave(i, d, down)
		time.AfterFunc(2500*time.Millisecond, func() { l.fail(healthy) })
		p := join(t, i, l)
		require.NoError(t, p.call(i))
		require.NoError(t, p.Close())
		assert.Contains(t, d.get(), `"refresh_token": "refresh-2"`)
	})
}

func TestRandomWriteFailuresNeverCostTheLogin(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				i, d := loggedIn(t)
				var fleet []*process
				var links []*link
				for n := range uint64(4) {
					// Up to four writes in a row go wrong, which no mark outlasts.
					random, run := rand.New(rand.NewPCG(seed, n)), 0
					l := &link{disk: d, next: func() fault {
						if f := fault(random.IntN(3)); f != healthy && run < 4 {
							run++
							return f
						}
						run = 0
						return healthy
					}}
					links = append(links, l)
					fleet = append(fleet, join(t, i, l, tokensource.WithJitter(time.Minute)))
				}
				for range 20 {
					var wg sync.WaitGroup
					for _, p := range fleet {
						wg.Go(func() { assert.NoError(t, p.call(i)) })
					}
					wg.Wait()
					time.Sleep(30 * time.Minute)
				}
				for n, p := range fleet {
					links[n].fail(healthy)
					require.NoError(t, p.Close())
				}
				time.Sleep(2 * time.Hour)
				require.NoError(t, join(t, i, d).call(i))
				assert.GreaterOrEqual(t, i.requests(), 12)
				assert.Zero(t, i.reused())
			})
		})
	}
}

// However late the lock comes and whenever Close does, the store must hold the
// live refresh token when Close returns, since the process may then exit.
func TestNothingIsRedeemedThatCloseWillNotWaitFor(t *testing.T) {
	for _, held := range []time.Duration{time.Second, 29 * time.Second, 31 * time.Second, 58 * time.Second} {
		for _, closeAfter := range []time.Duration{-time.Second / 2, time.Second / 2, 4 * time.Second} {
			synctest.Test(t, func(t *testing.T) {
				i, d := loggedIn(t)
				i.answerWith(func(w http.ResponseWriter, req *http.Request) {
					time.Sleep(held)
					i.answerWith(nil)
					i.beforeReplying(func() { time.Sleep(25 * time.Second) })
					answer(http.StatusGatewayTimeout, "")(w, req)
				})
				go func() { _, _ = oauth.StoredLogin(i.config(), d, key).Token(t.Context()) }()
				synctest.Wait()

				p := join(t, i, d)
				go func() { _, _ = p.Token(t.Context()) }()
				time.Sleep(held + closeAfter)
				require.NoError(t, p.Close())
				assertStoreIsCurrent(t, i, d)
				time.Sleep(2 * time.Minute)
			})
		}
	}
}

func assertStoreIsCurrent(t *testing.T, i *issuer, d *disk) {
	t.Helper()
	i.with(func() {
		assert.Len(t, i.live, 1)
		for token := range i.live {
			assert.Contains(t, d.get(), `"`+token+`"`)
		}
	})
}

func TestCloseWaitsForARefreshThatOutlastsItsFetch(t *testing.T) {
	for _, takeover := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			i, d := loggedIn(t)
			if takeover {
				abandonMark(t, i, d)
			}
			i.beforeReplying(func() { time.Sleep(50 * time.Second) })
			p := join(t, i, d, tokensource.WithFetchTimeout(time.Second), tokensource.WithRetryBudget(0))
			require.Error(t, p.call(i))
			require.NoError(t, p.Close())
			atExit := d.get()
			time.Sleep(2 * time.Minute)
			assert.Equal(t, atExit, d.get())
			assertStoreIsCurrent(t, i, d)
		})
	}
}
