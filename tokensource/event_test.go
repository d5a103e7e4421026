package tokensource_test

import (
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func TestObserverGetsEveryEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{Latency: time.Second, RepeatUntil: 5 * time.Minute}, tokensource.WithGrace(10*time.Second))
		require.NoError(t, w.call())
		pass(41 * time.Minute)
		w.issuer.LogOut()
		w.issuer.Revoke()
		require.Error(t, w.call())
		require.NoError(t, w.Close())

		assert.Equal(t, []tokensource.EventKind{
			tokensource.EventRenewed, tokensource.EventRepeated, tokensource.EventRefused, tokensource.EventFailed,
			tokensource.EventWaiting, tokensource.EventFailed, tokensource.EventGaveUp, tokensource.EventClosed,
		}, slices.Compact(w.kinds()))
		first := w.seen()[0]
		assert.Equal(t, time.Second, first.Duration)
		assert.Equal(t, time.Hour+time.Second, first.Status.Expiry.Sub(w.start))
	})
}

func TestObserverMayCallTheRenewer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w *world
		w = newWorld(t, script{}, tokensource.WithObserver(func(e tokensource.Event) {
			if e.Kind == tokensource.EventRenewed {
				assert.Equal(t, e.Status, w.Status())
				assert.NoError(t, w.call())
				assert.NoError(t, w.Close())
			}
		}))
		assert.ErrorContains(t, w.failure(), "closed")
		assert.Equal(t, 1, w.api.Requests())
	})
}

func TestClosedIsTheLastEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var later record
		w := newWorld(t, script{},
			tokensource.WithObserver(func(e tokensource.Event) {
				if e.Kind == tokensource.EventRenewed {
					time.Sleep(time.Second)
				}
			}),
			tokensource.WithObserver(later.observe))
		time.AfterFunc(time.Millisecond, func() { assert.NoError(t, w.Close()) })
		require.Error(t, w.call())
		_, err := w.Replace(t.Context(), token{Value: "a"})
		require.Error(t, err)
		pass(time.Minute)
		assert.Equal(t, []tokensource.EventKind{tokensource.EventRenewed, tokensource.EventClosed}, later.kinds())
	})
}

func TestWarningsGoToTheDefaultLoggerAndHealthIsSilent(t *testing.T) {
	var log record
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(script{})
		_, cancel := tokensource.New(issuer).WindDown(t.Context(), 0)
		defer cancel()
		pass(3 * time.Hour)
		assert.Empty(t, log.lines())

		issuer.LogOut()
		pass(20 * time.Minute)
		assert.Regexp(t, `level=WARN .* credential=tokentest time_left=20m0s .*log in again`, log.lines())
	})
}

func TestStatusTellsOfTheNextRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		tok := w.token()
		assert.Equal(t, tokensource.Status{Name: "test login", Expiry: tok.Expiry, RenewAt: tok.RenewAt}, w.Status())

		w.issuer.SetScript(script{Err: tokensource.RetryAfter(errUnavailable, 5*time.Minute)})
		pass(41 * time.Minute)
		assert.Equal(t, 45*time.Minute, w.Status().RenewAt.Sub(w.start))
		assert.ErrorIs(t, w.Status().LastError, errUnavailable)
	})
}

// A slowLog takes a second over each line.
type slowLog struct{}

func (slowLog) Write(b []byte) (int, error) { time.Sleep(time.Second); return len(b), nil }

func TestEventsStayInOrderBehindASlowLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{}, tokensource.WithLogger(slog.New(slog.NewTextHandler(slowLog{}, nil))))
		w.token()
		w.issuer.Outage(40*time.Minute, time.Millisecond)
		pass(41 * time.Minute)
		assert.Equal(t, []tokensource.EventKind{tokensource.EventRenewed, tokensource.EventFailed, tokensource.EventRenewed}, w.kinds())
	})
}

func TestObserversPanicIsLoggedAndRenewalGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var later record
		w := newWorld(t, script{}, tokensource.WithObserver(func(tokensource.Event) { panic("boom") }), tokensource.WithObserver(later.observe))
		w.use(90 * time.Minute)
		assert.Len(t, later.kinds(), 3)
		assert.Regexp(t, "an observer panicked", w.warnings())
	})
}
