package tokensource_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

func TestNewDoesNoIO(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		assert.Equal(t, tokensource.Status{Name: "test login"}, w.Status())
		pass(time.Hour)
		assert.Empty(t, w.fetches())
	})
}

func TestOneFetchIsSharedByAllCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{Latency: 2 * time.Second})
		together(500, func(int) { assert.NoError(t, w.call()) })
		assert.Len(t, w.fetches(), 1)
	})
}

func TestHerdHonoursRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{Err: tokensource.RetryAfter(errors.New("429"), 2*time.Second)})
		time.AfterFunc(time.Millisecond, func() { w.issuer.SetScript(script{}) })
		together(500, func(int) { assert.NoError(t, w.call()) })
		assert.Equal(t, []time.Duration{0, 2 * time.Second}, w.fetches())
	})
}

func TestFetchCarriesNothingOfACallersContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type key struct{}
		w := worldOf(t, func(ctx context.Context) (token, error) {
			deadline, _ := ctx.Deadline()
			assert.Equal(t, time.Minute, time.Until(deadline))
			assert.Nil(t, ctx.Value(key{}))
			time.Sleep(5 * time.Second)
			return token{Value: "a"}, ctx.Err()
		})
		hasty, cancel := context.WithTimeout(context.WithValue(t.Context(), key{}, 1), time.Second)
		defer cancel()
		assert.Equal(t, time.Second, timed(func() {
			_, err := w.Token(hasty)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.False(t, tokensource.IsFatal(err))
		}))
		assert.Equal(t, "a", w.token().Value)
		assert.Len(t, w.fetches(), 1, "the fetch outlived the caller who began it")
	})
}

func TestCancelledWaitSaysWhatItWasWaitingOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{Err: errUnavailable})
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		_, err := w.Token(ctx)
		assert.Equal(t, 3*time.Second, time.Since(w.start))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "503")
	})
}

func TestFetchTimeoutNeverLooksLikeTheCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{Latency: time.Hour})
		err := w.failure()
		assert.Equal(t, time.Minute, time.Since(w.start))
		assert.ErrorContains(t, err, "timed out after 1m0s")
		assert.NotErrorIs(t, err, context.DeadlineExceeded)
		assert.False(t, tokensource.IsFatal(err))
	})
}

func TestSourceThatIgnoresItsContextIsAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		var calls atomic.Int32
		w := worldOf(t, func(context.Context) (token, error) {
			if calls.Add(1) == 1 {
				<-release
			}
			return token{Value: "a"}, nil
		}, tokensource.WithFetchTimeout(10*time.Second), tokensource.WithRetryBudget(0))
		assert.ErrorContains(t, w.failure(), "still running")
		assert.Equal(t, 11*time.Second, time.Since(w.start))
		pass(5 * time.Second)
		assert.Equal(t, "a", w.token().Value)
	})
}

func TestHangingIssuerDoesNotHoldEveryLaterCallForAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{Latency: time.Hour})
		require.Error(t, w.call())
		for range 200 {
			assert.LessOrEqual(t, timed(func() { assert.Error(t, w.call()) }), 5*time.Second)
			pass(time.Second)
		}
	})
}

func TestBrokenSourceGivesAPermanentError(t *testing.T) {
	for want, src := range map[string]source{
		"panicked with a value of type string": func(context.Context) (token, error) { panic("boom") },
		"index out of range":                   func(context.Context) (token, error) { return make([]token, 0, 1)[:0][runtime.NumCPU()], nil },
		"ended its goroutine":                  func(context.Context) (token, error) { runtime.Goexit(); return token{}, nil },
		"empty token":                          always(token{}, nil),
	} {
		virtual(t, want, func(t *testing.T) {
			err := worldOf(t, src).failure()
			assert.ErrorContains(t, err, want)
			assert.True(t, tokensource.IsFatal(err))
		})
	}
}

func TestCloseCancelsTheFetchAndWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worldOf(t, func(ctx context.Context) (token, error) {
			<-ctx.Done()
			time.Sleep(time.Second) // tidying up
			return token{Value: "late"}, nil
		})
		go func() {
			_, err := w.Token(t.Context())
			assert.ErrorContains(t, err, "closed")
			assert.True(t, tokensource.IsFatal(err))
		}()
		synctest.Wait()
		assert.Equal(t, time.Second, timed(func() { assert.NoError(t, w.Close()) }))
		assert.NoError(t, w.Close())
		synctest.Wait()
		assert.ErrorContains(t, w.failure(), "closed")
		assert.Equal(t, []tokensource.EventKind{tokensource.EventClosed}, w.kinds())
	})
}

func TestCloseStopsRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		w.token()
		require.NoError(t, w.Close())
		pass(2 * time.Hour)
		assert.Len(t, w.fetches(), 1)
		assert.Zero(t, w.Status().Expiry)
	})
}

func TestCloseWaitsForWorkThatCannotBeDoneTwice(t *testing.T) {
	slow := source(func(ctx context.Context) (token, error) {
		done, err := tokensource.DelayClose(ctx)
		if err != nil {
			return token{}, err
		}
		defer done()
		time.Sleep(12 * time.Second)
		_, err = tokensource.DelayClose(ctx)
		assert.Error(t, err, "no more may begin")
		return token{Value: "a"}, nil
	})
	opts := []tokensource.Option{tokensource.WithFetchTimeout(2 * time.Second), tokensource.WithRetryBudget(0), quiet}
	for name, open := range map[string]func() (*tokensource.Renewer[string], func() error){
		"a Renewer": func() (*tokensource.Renewer[string], func() error) {
			r := tokensource.New(slow, opts...)
			return r, r.Close
		},
		"a Group": func() (*tokensource.Renewer[string], func() error) {
			g := tokensource.NewGroup(func(int) tokensource.Source[string] { return slow }, opts...)
			return g.Renewer(1), func() error { g.Forget(1); return g.Close() }
		},
	} {
		virtual(t, name, func(t *testing.T) {
			r, closeAll := open()
			assert.Equal(t, 12*time.Second, timed(func() {
				assert.ErrorContains(t, r.Do(t.Context(), accept), "still running")
				assert.NoError(t, closeAll())
			}))
		})
	}
}
