package tokensource_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

var errTooOld = errors.New("ExpiredToken")

func refuse(context.Context, token) error { return tokensource.Refused(errTooOld) }

func accept(context.Context, token) error { return nil }

func TestRefusalEarnsOneReplacementAndOneReplay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{Latency: time.Second})
		w.token()
		w.issuer.Revoke()
		together(100, func(i int) {
			// Some refusals arrive after the replacement has.
			assert.NoError(t, w.Do(t.Context(), func(ctx context.Context, tok token) error {
				time.Sleep(time.Duration(i) * 50 * time.Millisecond)
				return w.api.Call(ctx, tok)
			}))
		})
		assert.Len(t, w.fetches(), 2)
		assert.Equal(t, 200, w.api.Requests())
	})
}

func TestTokenAtHandDoesNotUseUpTheReplacement(t *testing.T) {
	virtual(t, "from a background renewal", func(t *testing.T) {
		w := newWorld(t, script{})
		assert.NoError(t, w.Do(t.Context(), func(ctx context.Context, tok token) error {
			if w.api.Requests() == 0 {
				pass(41 * time.Minute)
				w.issuer.Revoke()
			}
			return w.api.Call(ctx, tok)
		}))
		assert.Equal(t, 2, w.api.Refusals())
	})
	virtual(t, "from a store that has no end of them", func(t *testing.T) {
		issuer, calls := tokentest.NewIssuer(script{}), 0
		w := worldOf(t, func(ctx context.Context) (token, error) {
			tok, err := issuer.Token(ctx)
			tok.Cached = true
			return tok, err
		})
		assert.ErrorIs(t, w.Do(t.Context(), func(ctx context.Context, tok token) error { calls++; return refuse(ctx, tok) }), tokensource.ErrExpiredToken)
		assert.Equal(t, 3, calls)
	})
}

func TestOtherErrorsComeBackFromDoUntouched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, calls := newWorld(t, script{}), 0
		assert.Same(t, errUnavailable, w.Do(t.Context(), func(context.Context, token) error { calls++; return errUnavailable }))
		assert.Equal(t, 1, calls)
	})
}

func TestRefusalThatNoTokenMendsIsAnExpiry(t *testing.T) {
	for name, c := range map[string]struct {
		script script
		calls  int
	}{
		"the same token comes back":      {script{RepeatUntil: time.Minute}, 1},
		"the replacement is refused too": {script{}, 2},
	} {
		virtual(t, name, func(t *testing.T) {
			w, calls := newWorld(t, c.script), 0
			err := w.Do(t.Context(), func(ctx context.Context, tok token) error { calls++; return refuse(ctx, tok) })
			assert.Equal(t, "test login", expired(t, err).Source)
			assert.ErrorIs(t, err, errTooOld)
			assert.Equal(t, c.calls, calls)
			assert.Equal(t, minutes(0, 0), w.fetches())
		})
	}
}

func TestRefusalCarriesTheTokensHint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worldOf(t, always(token{Value: "a", Hint: "renew keys.txt"}, nil))
		assert.Equal(t, "renew keys.txt", expired(t, w.Do(t.Context(), refuse)).Hint)
	})
}

func TestServerThatRefusesEverythingCausesAtMostTwelveFetchesAMinute(t *testing.T) {
	for name, provoke := range map[string]func(*world){
		"Do":      func(w *world) { require.Error(w.t, w.Do(w.t.Context(), refuse)) },
		"Replace": func(w *world) { _, err := w.Replace(w.t.Context(), w.token()); require.NoError(w.t, err) },
	} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, script{})
			for range 3000 {
				provoke(w)
				pass(100 * time.Millisecond)
			}
			replacements := w.fetches()[1:]
			require.Greater(t, len(replacements), 24)
			for i := 12; i < len(replacements); i++ {
				assert.GreaterOrEqual(t, replacements[i]-replacements[i-12], time.Minute)
			}
		})
	}
}

func TestSeparateRevocationsInARowAreEachSurvived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		for range 10 {
			require.NoError(t, w.call())
			w.issuer.Revoke()
		}
		assert.Zero(t, time.Since(w.start))
	})
}

func TestRevocationIsSurvivedAmongUnrelatedRefusals(t *testing.T) {
	for _, unrelated := range []int{1, 100} {
		virtual(t, strconv.Itoa(unrelated), func(t *testing.T) {
			w := newWorld(t, script{})
			for range unrelated {
				_, err := w.client(unauthorized("admins only", new([]*body))).Get("https://api.test/admin")
				require.NoError(t, err)
				pass(time.Second)
			}
			w.issuer.Revoke()
			assert.LessOrEqual(t, timed(func() { assert.NoError(t, w.call()) }), 5*time.Second)
		})
	}
}

func TestLaterCallsToAServerThatRefusesEverythingFailAtOnce(t *testing.T) {
	for name, s := range map[string]script{"new tokens": {}, "the same token": {RepeatUntil: time.Minute}} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, s)
			for range 30 {
				assert.Zero(t, timed(func() { assert.ErrorIs(t, w.Do(t.Context(), refuse), tokensource.ErrExpiredToken) }))
				pass(time.Second)
			}
		})
	}
}

func TestRefusedTokenIsNotBanned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{RepeatUntil: time.Minute})
		assert.ErrorIs(t, w.Do(t.Context(), refuse), tokensource.ErrExpiredToken)
		assert.NoError(t, w.call())
	})
}

func TestRefusalDuringAnOutageWaitsOutTheRetryBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		w.token()
		w.issuer.Revoke()
		w.issuer.Outage(0, 10*time.Second)
		assert.NoError(t, w.call())

		w.issuer.Revoke()
		w.issuer.Outage(0, time.Hour)
		assert.Equal(t, 30*time.Second, timed(func() { assert.True(t, expired(t, w.call()).Outage) }))
	})
}

func TestReplaceIsOneFetchWithNoGrace(t *testing.T) {
	replace := func(w *world, old token) (token, error) {
		defer func() { assert.Zero(w.t, time.Since(w.start)) }()
		return w.Replace(w.t.Context(), old)
	}
	virtual(t, "a new token, fetched once", func(t *testing.T) {
		w := newWorld(t, script{})
		old := w.token()
		for range 3 {
			next, err := replace(w, old)
			require.NoError(t, err)
			assert.NotEqual(t, old.Value, next.Value)
		}
		assert.Len(t, w.fetches(), 2)
	})
	virtual(t, "the same token", func(t *testing.T) {
		w := newWorld(t, script{RepeatUntil: time.Minute})
		next, err := replace(w, w.token())
		require.NoError(t, err)
		assert.Equal(t, w.token().Value, next.Value)
	})
	virtual(t, "a failure", func(t *testing.T) {
		w := newWorld(t, script{}, tenMinutesGrace)
		require.NoError(t, w.Do(t.Context(), accept))
		w.issuer.Outage(0, time.Hour)
		_, err := replace(w, w.token())
		assert.True(t, expired(t, err).Outage)
		assert.Len(t, w.fetches(), 2)
	})
}
