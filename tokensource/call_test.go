package tokensource_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

var errDenied = errors.New("permission denied")

func deny(context.Context, token) error { return tokensource.MaybeRefused(errDenied) }

func (w *world) begin() *tokensource.Call[string] {
	w.t.Helper()
	call, err := w.Begin(w.t.Context())
	require.NoError(w.t, err)
	return &call
}

func TestCallOnACachedTokenAllocatesNothing(t *testing.T) {
	w, ctx := newWorld(t, script{}), t.Context()
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		if call, err := w.Begin(ctx); err == nil && call.Token().Value != "" {
			_, _ = call.Report(ctx, nil)
		}
		_, _ = w.Token(ctx)
		_ = w.Do(ctx, accept)
	}))
}

func TestCallPrintsWithoutItsToken(t *testing.T) {
	call := worldOf(t, always(token{Value: plainSecret}, nil)).begin()
	assert.NotContains(t, renderings(t, call)+renderings(t, *call), plainSecret)
}

func TestCallThatNeverBeganReportsNothing(t *testing.T) {
	call, err := newWorld(t, script{Err: errBadScope}).Begin(t.Context())
	require.Error(t, err)
	again, err := call.Report(t.Context(), tokensource.Refused(errTooOld))
	assert.False(t, again)
	assert.ErrorIs(t, err, errTooOld)
	assert.Empty(t, call.Token().Value)
}

func TestMaybeRefusedEarnsOneFetchAndThenStands(t *testing.T) {
	for name, c := range map[string]struct {
		then  script
		calls int
	}{
		"the replacement is refused too": {script{}, 2},
		"the same token comes back":      {script{RepeatUntil: time.Minute}, 1},
		"the issuer is down":             {script{Err: errUnavailable}, 1},
		"a parent's issuer is down":      {script{Err: &tokensource.ExpiredTokenError{Outage: true}}, 1},
		"the keys will run out some day": {script{Err: &tokensource.ExpiredTokenError{Expiry: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)}}, 1},
	} {
		virtual(t, name, func(t *testing.T) {
			w, calls := newWorld(t, script{}, tenMinutesGrace), 0
			require.NoError(t, w.call())
			w.issuer.SetScript(c.then)
			assert.Same(t, errDenied, w.Do(t.Context(), func(ctx context.Context, tok token) error { calls++; return deny(ctx, tok) }))
			assert.Equal(t, c.calls, calls)
			assert.Equal(t, minutes(0, 0), w.fetches())
			assert.Zero(t, time.Since(w.start))
		})
	}
}

func TestSourcesFatalErrorDisplacesMaybeRefused(t *testing.T) {
	for name, cause := range map[string]error{"ended": &tokensource.ExpiredTokenError{Err: errTooOld}, "permanent": errBadScope} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, script{}, tenMinutesGrace)
			require.NoError(t, w.call())
			w.issuer.SetScript(script{Err: cause})
			err := w.Do(t.Context(), deny)
			assert.True(t, tokensource.NeedsLogin(err))
			assert.ErrorIs(t, err, errDenied)
			assert.Zero(t, time.Since(w.start), "with no grace")
		})
	}
}

func TestWhatWrapsAMarkIsKeptAndIsNoRefusalToAnOuterCall(t *testing.T) {
	sentinel := errors.New("listing widgets")
	for name, mark := range map[string]func(error) error{"Refused": tokensource.Refused, "MaybeRefused": tokensource.MaybeRefused} {
		for _, quoted := range []string{"nothing", shapedSecret} {
			virtual(t, name+" quoting "+quoted, func(t *testing.T) {
				inner, outer, calls := newWorld(t, script{}), newWorld(t, script{}), 0
				err := outer.Do(t.Context(), func(ctx context.Context, _ token) error {
					calls++
					return inner.Do(ctx, func(context.Context, token) error {
						return fmt.Errorf("%w: %s: %w", sentinel, quoted, mark(errTooOld))
					})
				})
				assert.ErrorIs(t, err, sentinel)
				assert.ErrorIs(t, err, errTooOld)
				assert.ErrorContains(t, err, "listing widgets: ")
				assert.Equal(t, 1, calls)
				assert.Len(t, outer.fetches(), 1)
			})
		}
	}
}

func TestRefusalJoinedToAnotherRenewersErrorStillCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		other, w := newWorld(t, script{}).Do(t.Context(), refuse), newWorld(t, script{})
		_ = w.Do(t.Context(), func(context.Context, token) error { return errors.Join(other, tokensource.Refused(errTooOld)) })
		assert.Len(t, w.fetches(), 2)
	})
}

func TestStreamIsReplayedForAsLongAsItsContextLasts(t *testing.T) {
	for name, s := range map[string]script{
		"hour-long tokens":  {},
		"two-second tokens": {Lifetime: 2 * time.Second},
		"a repeated token":  {RepeatUntil: 5 * time.Minute},
		"a lease":           {MaxLease: 3 * time.Hour},
	} {
		virtual(t, name, func(t *testing.T) {
			w, streams := newWorld(t, s), 0
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			err := w.Do(ctx, func(ctx context.Context, tok token) error {
				if streams++; streams == 30 {
					cancel()
					return ctx.Err()
				}
				assert.NoError(t, w.api.Call(ctx, tok))
				time.Sleep(time.Until(tok.Expiry))
				return tokensource.Refused(errTooOld)
			})
			assert.ErrorIs(t, err, context.Canceled)
		})
	}
}

func TestSuccessFromBeforeARefusalDoesNotRestoreTheGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{}, tenMinutesGrace)
		require.NoError(t, w.call())
		slow := w.begin()
		w.issuer.LogOut()
		w.issuer.Revoke()
		assert.Equal(t, 10*time.Minute, timed(func() { assert.Error(t, w.call()) }))

		_, err := slow.Report(t.Context(), nil)
		require.NoError(t, err)
		assert.Zero(t, timed(func() { assert.Error(t, w.call()) }))

		require.NoError(t, w.Do(t.Context(), accept))
		assert.Equal(t, 10*time.Minute, timed(func() { assert.Error(t, w.call()) }), "a later success does")
	})
}

func TestRefusalDoesNotShowTheStringsOfAStruct(t *testing.T) {
	type login struct {
		ID     string
		nested *struct{ key []byte }
	}
	value := login{plainSecret, &struct{ key []byte }{[]byte("an-unexported-key")}}
	r := tokensource.New(tokensource.Func[login](func(context.Context) (tokensource.Token[login], error) {
		return tokensource.Token[login]{Value: value}, nil
	}), tokensource.WithLogger(slog.New(slog.DiscardHandler)))
	defer r.Close()
	for _, mark := range []func(error) error{tokensource.MaybeRefused, tokensource.Refused} {
		err := r.Do(t.Context(), func(_ context.Context, tok tokensource.Token[login]) error {
			return mark(fmt.Errorf("no %s or %s", tok.Value.ID, tok.Value.nested.key))
		})
		assert.ErrorContains(t, err, "no [redacted] or [redacted]")
		assert.NotContains(t, causes(t, err), plainSecret)
	}
}

func TestRenewGetsANewerTokenAndIsNoRefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		renew := func(old token) token {
			next, err := w.Renew(t.Context(), old)
			require.NoError(t, err)
			return next
		}
		first := w.token()
		assert.Equal(t, first.Value, renew(first).Value, "it has only just come")
		pass(10 * time.Minute)
		second := renew(first)
		assert.Equal(t, 70*time.Minute, second.Expiry.Sub(w.start))

		pass(10 * time.Minute)
		w.issuer.Outage(0, time.Minute)
		assert.Equal(t, second.Value, renew(first).Value)
		assert.Equal(t, second.Value, renew(second).Value, "a failure keeps the usable token")
		assert.Equal(t, minutes(0, 10, 20), w.fetches())
		assert.NotContains(t, w.kinds(), tokensource.EventRefused)
	})
}
