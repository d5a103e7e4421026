package tokensource_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

func TestRenewsAtTheLaterOfTwentyMinutesLeftAndHalfTheLifetime(t *testing.T) {
	for lifetime, after := range map[float64]float64{720: 700, 60: 40, 50: 30, 40: 20, 30: 15, 20: 10, 10: 5} {
		d := minutes(lifetime, after)
		virtual(t, d[0].String(), func(t *testing.T) {
			w := newWorld(t, script{Lifetime: d[0]})
			assert.Equal(t, d[1], w.token().RenewAt.Sub(w.start))
			w.use(2*d[1] + time.Minute)
			assert.Equal(t, minutes(0, after, 2*after), w.fetches())
		})
	}
}

func TestBufferMovesRenewalButNeverBeforeHalfTheLifetime(t *testing.T) {
	for buffer, after := range map[time.Duration]time.Duration{
		5 * time.Minute: 55 * time.Minute,
		2 * time.Hour:   30 * time.Minute,
		0:               time.Hour - 20*time.Second, // still in the background
	} {
		virtual(t, buffer.String(), func(t *testing.T) {
			w := newWorld(t, script{}, tokensource.WithBuffer(buffer))
			assert.Equal(t, after, w.token().RenewAt.Sub(w.start))
		})
	}
}

func TestIssuersHintMakesRenewalEarlierAndNeverLater(t *testing.T) {
	for hint, after := range map[time.Duration]time.Duration{
		10 * time.Minute: 10 * time.Minute,
		55 * time.Minute: 40 * time.Minute,
		-time.Minute:     30 * time.Minute, // arrives already due
	} {
		virtual(t, hint.String(), func(t *testing.T) {
			now := time.Now()
			w := worldOf(t, always(token{Value: "a", Expiry: now.Add(time.Hour), RenewAt: now.Add(hint)}, nil))
			assert.Equal(t, after, w.token().RenewAt.Sub(now))
		})
	}
}

func TestJitterSpreadsRenewalsAndOnlyEarlier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		times := map[time.Duration]bool{}
		for range 100 {
			w := newWorld(t, script{}, tokensource.WithJitter(5*time.Minute))
			after := w.token().RenewAt.Sub(w.start)
			assert.True(t, 35*time.Minute <= after && after <= 40*time.Minute, "renews after %v", after)
			times[after] = true
		}
		assert.Greater(t, len(times), 90)
	})
}

func TestNobodyWaitsWhileAUsableTokenIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{Latency: 50 * time.Second})
		w.token()
		for range 3 * 3600 {
			require.Zero(t, timed(func() { w.token() }))
			time.Sleep(time.Second)
		}
		assert.Len(t, w.fetches(), 5)
	})
}

func TestTimerRenewsWithNobodyCalling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		w.token()
		pass(41 * time.Minute)
		assert.Equal(t, minutes(0, 40), w.fetches())
	})
}

func TestTokenIsNotHandedOutInItsLastMoments(t *testing.T) {
	for lifetime, margin := range map[time.Duration]time.Duration{time.Hour: 10 * time.Second, 20 * time.Second: 2 * time.Second} {
		virtual(t, lifetime.String(), func(t *testing.T) {
			w := newWorld(t, script{Lifetime: lifetime})
			w.token()
			w.issuer.LogOut()
			pass(lifetime - margin - time.Millisecond)
			w.token()
			pass(time.Millisecond)
			assert.ErrorIs(t, w.failure(), tokensource.ErrExpiredToken)
		})
	}
}

func TestUnusedRenewerGoesQuietAndWakesWhenAsked(t *testing.T) {
	for name, c := range map[string]struct {
		script script
		most   int
	}{
		"new tokens":     {script{}, 2},
		"assumed expiry": {script{OmitExpiry: true, RepeatUntil: time.Second}, 2},
		"repeated token": {script{RepeatUntil: 5 * time.Minute}, 4},
	} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, c.script)
			w.token()
			pass(24 * time.Hour)
			assert.Len(t, w.fetches(), c.most)
			assert.NoError(t, w.call())
			assert.Zero(t, w.api.Refusals())
		})
	}
	virtual(t, "failing, with an assumed expiry", func(t *testing.T) {
		w := newWorld(t, script{OmitExpiry: true})
		w.token()
		w.issuer.LogOut()
		pass(24 * time.Hour)
		assert.Less(t, w.fetches()[len(w.fetches())-1], 11*time.Minute)
	})
}

func TestRenewerAtRestHasNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := runtime.NumGoroutine()
		for range 1000 {
			newWorld(t, script{}).token()
		}
		synctest.Wait()
		assert.Less(t, runtime.NumGoroutine()-before, 10)
	})
}

func TestSameTokenBackIsNormal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{RepeatUntil: time.Minute})
		first := w.token()
		w.use(time.Hour)
		assert.Equal(t, minutes(0, 40, 50, 55, 57.5, 58.75, 59.375), w.fetches(), "each after half of what was left")
		assert.NotEqual(t, first.Value, w.token().Value)
		assert.Empty(t, w.warnings())
		assert.NoError(t, w.Status().LastError)
	})
}

func TestTokenThatArrivesDueIsAskedForAfterHalfOfWhatIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now()
		w := worldOf(t, always(token{Value: "a", IssuedAt: now.Add(-52 * time.Minute), Expiry: now.Add(8 * time.Minute)}, nil))
		w.use(5 * time.Minute)
		assert.Equal(t, minutes(0, 4), w.fetches())
	})
}

func TestEqualValuesAreTheSameToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var kinds []tokensource.EventKind
		r := tokensource.New(tokensource.Func[[]byte](func(context.Context) (tokensource.Token[[]byte], error) {
			return tokensource.Token[[]byte]{Value: []byte("a")}, nil
		}), tokensource.WithObserver(func(e tokensource.Event) { kinds = append(kinds, e.Kind) }))
		_, err := r.Token(t.Context())
		require.NoError(t, err)
		pass(time.Hour)
		assert.Equal(t, []tokensource.EventKind{tokensource.EventRenewed, tokensource.EventRepeated}, kinds)
	})
}
