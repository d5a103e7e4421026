package share_test

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/storetest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func TestEachFetchesAloneUntilTheStoreIsBack(t *testing.T) {
	broken := errors.New("out of order")
	for warning, fault := range map[string]struct{ lock, save error }{
		"fetching alone":                {lock: broken},
		"could not share the new token": {save: broken},
	} {
		t.Run(warning, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFleet(t, 3, tokentest.Script{})
				f.breakStore(fault.lock, fault.save)
				f.poll(10 * time.Minute)
				assert.Equal(t, 3, f.fetches())
				assert.Regexp(t, warning+`.* credential=tokentest key=key error="out of order"`, f.warnings())

				f.breakStore(nil, nil)
				f.poll(time.Hour)
				assert.Equal(t, 4, f.fetches())
			})
		})
	}
}

func TestATokenReplacedAloneDoesNotComeBackFromTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, 1, tokentest.Script{})
		for _, err := range []error{nil, errors.New("out of order"), nil} {
			f.breakStore(err, nil)
			f.issuer.Revoke()
			f.call()
		}
		assert.Equal(t, 2, f.api.Refusals())
	})
}

// hold takes the lock, as a process that has been suspended might, until the test ends.
func hold(t *testing.T, store share.Store) {
	go func() {
		assert.NoError(t, store.Update(t.Context(), "key", func(ctx context.Context, old []byte) ([]byte, error) {
			<-ctx.Done()
			return old, nil
		}))
	}()
	synctest.Wait()
}

func TestAStuckHolderCostsHalfTheFetchTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, start := newFleet(t, 1, tokentest.Script{}, tokensource.WithFetchTimeout(10*time.Second)), time.Now()
		hold(t, f.dir)
		f.call()
		assert.Equal(t, 5*time.Second, time.Since(start))
		assert.Contains(t, f.warnings(), "gave up waiting for the store's lock after 5s")
	})
}

func TestASlowFetchGetsTheWholeTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, 1, tokentest.Script{Latency: 55 * time.Second})
		f.call()
		assert.Equal(t, 1, f.fetches())
		assert.Empty(t, f.warnings())
	})
}

func TestACancelledWaitFetchesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, 0, tokentest.Script{})
		hold(t, f.dir)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := share.Source(f.issuer, f.dir, "key").Token(ctx)
		require.ErrorIs(t, err, context.Canceled)
		assert.Zero(t, f.fetches())
	})
}

func TestAnEndedLoginLeavesTheStoredTokenInUseUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t, 1, tokentest.Script{})
		f.call()
		require.NoError(t, f.members[0].Close())
		f.issuer.LogOut()

		time.Sleep(50 * time.Minute)
		newcomer := f.join()
		f.call(newcomer)
		assert.Regexp(t, "could not renew the shared token.*the login has ended", f.warnings())

		time.Sleep(10 * time.Minute)
		for _, r := range []*tokensource.Renewer[string]{newcomer, f.join()} {
			var expired *tokensource.ExpiredTokenError
			require.ErrorAs(t, r.Do(t.Context(), f.api.Call), &expired)
			assert.Equal(t, "log in again", expired.Hint)
		}
	})
}

func TestAUselessTokenIsNotStored(t *testing.T) {
	for message, token := range map[string]tokensource.Token[string]{
		"empty token":     {},
		"already expired": {Value: "stale", Expiry: time.Now().Add(-time.Hour)},
	} {
		store := share.Dir(t.TempDir())
		src := tokensource.Func[string](func(context.Context) (tokensource.Token[string], error) { return token, nil })
		_, err := tokensource.New(share.Source(src, store, "key")).Token(t.Context())
		require.ErrorContains(t, err, message)
		assert.Empty(t, storetest.Get(t, store, "key"))
	}
}

func TestOneKeyInsideItselfIsAnErrorAndNoDeadlock(t *testing.T) {
	f := newFleet(t, 0, tokentest.Script{})
	_, err := share.Source(share.Source(f.issuer, f.dir, "key"), f.dir, "key").Token(t.Context())
	assert.ErrorContains(t, err, "would wait for itself")
}

func TestACrowdOfNewcomersGetsTheStoredTokenThroughAnOutage(t *testing.T) {
	for name, wrap := range map[string]func(share.Store) share.Store{
		"a folder":                 func(s share.Store) share.Store { return s },
		"a store with only Update": func(s share.Store) share.Store { return struct{ share.Store }{s} },
	} {
		for _, failsAfter := range []time.Duration{0, 5 * time.Second, time.Hour} {
			t.Run(name+" "+failsAfter.String(), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					store := wrap(share.Dir(t.TempDir()))
					stored, err := share.Source(tokentest.NewIssuer(tokentest.Script{}), store, "key").Token(t.Context())
					require.NoError(t, err)
					time.Sleep(41 * time.Minute)

					var fetches atomic.Int64
					down := tokensource.Func[string](func(ctx context.Context) (tokensource.Token[string], error) {
						fetches.Add(1)
						select {
						case <-time.After(failsAfter):
						case <-ctx.Done():
						}
						return tokensource.Token[string]{}, errors.New("the issuer is down")
					})
					var wg sync.WaitGroup
					for range 20 {
						wg.Go(func() {
							r := tokensource.New(share.Source(down, store, "key"), tokensource.WithLogger(slog.New(slog.DiscardHandler)))
							token, err := r.Token(t.Context())
							assert.NoError(t, errors.Join(err, r.Close()))
							assert.Equal(t, stored.Value, token.Value)
						})
					}
					wg.Wait()
					assert.EqualValues(t, 1, fetches.Load())

					time.Sleep(time.Minute)
					renewed, err := share.Source(fixed(tokensource.Token[string]{Value: "new"}), store, "key").Token(t.Context())
					require.NoError(t, err)
					assert.Equal(t, "new", renewed.Value, "a failure is not remembered for long")
				})
			})
		}
	}
}

func TestAStuckHolderKeepsNobodyFromTheStoredToken(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("on Windows, a folder's readers take the lock")
	}
	for age, wait := range map[time.Duration]time.Duration{time.Minute: 0, 41 * time.Minute: time.Second / 2} {
		synctest.Test(t, func(t *testing.T) {
			f := newFleet(t, 1, tokentest.Script{})
			f.call()
			require.NoError(t, f.members[0].Close())
			time.Sleep(age)
			hold(t, f.dir)
			began := time.Now()
			storedToken[string](t, f.dir, "key")
			assert.Equal(t, wait, time.Since(began))
		})
	}
}
