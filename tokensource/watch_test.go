package tokensource_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

// A sighting is one thing that Watch yielded.
type sighting struct {
	at    time.Duration
	token token
	err   error
}

// watch runs Watch for d, or until it ends, and calls each for what it yields.
func (w *world) watch(d time.Duration, each func()) (seen []sighting, at []time.Duration) {
	ctx, cancel := context.WithTimeout(w.t.Context(), d)
	defer cancel()
	for tok, err := range w.Watch(ctx) {
		seen, at = append(seen, sighting{time.Since(w.start), tok, err}), append(at, time.Since(w.start))
		if each != nil {
			each()
		}
	}
	return seen, at
}

func TestWatchYieldsEachNewTokenAndKeepsTheRenewerAwake(t *testing.T) {
	for name, c := range map[string]struct {
		script script
		at     []time.Duration
	}{
		"new tokens":               {script{}, minutes(0, 40, 80)},
		"extensions of a lease":    {script{MaxLease: 24 * time.Hour}, minutes(0, 40, 80)},
		"and not a repeated token": {script{RepeatUntil: 5 * time.Minute}, minutes(0, 55, 110)},
	} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, c.script)
			seen, at := w.watch(115*time.Minute, nil)
			assert.Equal(t, c.at, at)
			for _, s := range seen {
				assert.NoError(t, s.err)
				assert.Equal(t, s.at+time.Hour, s.token.Expiry.Sub(w.start))
			}
			pass(24 * time.Hour)
			assert.Less(t, slices.Max(w.fetches()), 3*time.Hour, "it goes quiet afterwards")
		})
	}
}

func TestWatchYieldsOneErrorForEachSpellAndCarriesOn(t *testing.T) {
	const cutoff = time.Hour - 10*time.Second
	for name, c := range map[string]struct {
		grace, errorAt time.Duration
		spoil          func(*world)
		is             func(error) bool
	}{
		"an ended login": {0, cutoff, func(w *world) { w.issuer.LogOut() }, tokensource.NeedsLogin},
		"after a grace":  {5 * time.Minute, cutoff + 5*time.Minute, func(w *world) { w.issuer.LogOut() }, tokensource.NeedsLogin},
		"an outage":      {0, cutoff + 30*time.Second, func(w *world) { w.issuer.Outage(0, 90*time.Minute) }, tokensource.IsOutage},
	} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, script{}, tokensource.WithGrace(c.grace))
			w.token()
			c.spoil(w)
			time.AfterFunc(90*time.Minute, w.issuer.LogIn)
			seen, _ := w.watch(2*time.Hour, nil)
			require.Len(t, seen, 3)
			assert.Equal(t, c.errorAt, seen[1].at)
			assert.True(t, c.is(seen[1].err), "%v", seen[1].err)
			assert.NoError(t, seen[2].err)
			assert.InDelta(t, 90*60, seen[2].at.Seconds(), 5)
			assert.Less(t, len(w.fetches()), 50+30*12, "an attempt every 5 seconds")
		})
	}
}

func TestWatchWithNoFirstTokenKeepsTrying(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{Err: errBadScope})
		time.AfterFunc(30*time.Minute, func() { w.issuer.SetScript(script{}) })
		seen, _ := w.watch(32*time.Minute, nil)
		require.Len(t, seen, 2)
		assert.ErrorIs(t, seen[0].err, errBadScope)
		assert.NoError(t, seen[1].err)
		assert.Less(t, len(w.fetches()), 60, "a wrong password is not tried every 5 seconds")
	})
}

func TestSlowWatchDelaysNobodyAndGetsTheLatestToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		seen, _ := w.watch(200*time.Minute, func() { time.Sleep(130 * time.Minute) })
		require.Len(t, seen, 2)
		assert.Equal(t, 180*time.Minute, seen[1].token.Expiry.Sub(w.start))
		assert.Equal(t, minutes(0, 40, 80, 120), w.fetches()[:4])
	})
}

func TestWatchNoticesASleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{OmitExpiry: true})
		time.AfterFunc(time.Second, func() { w.Jump(8 * time.Hour) })
		_, at := w.watch(time.Minute, nil)
		assert.Equal(t, []time.Duration{0, 15 * time.Second}, at)
	})
}

func TestWatchEndsWhenTheRenewerIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		time.AfterFunc(time.Minute, func() { assert.NoError(t, w.Close()) })
		seen, _ := w.watch(time.Hour, nil)
		assert.Len(t, seen, 1)
		assert.Equal(t, time.Minute, time.Since(w.start))
	})
}

func TestBlockedWatchKeepsTheTokenFreshAndLeavesTheGraceToCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{}, tenMinutesGrace)
		go func() {
			for range w.Watch(t.Context()) {
				<-t.Context().Done()
			}
		}()
		pass(130 * time.Minute)
		assert.Equal(t, minutes(0, 40, 80, 120), w.fetches())
		w.issuer.LogOut()
		pass(3 * time.Hour)
		assert.Equal(t, 10*time.Minute, timed(func() { assert.Error(t, w.call()) }))
	})
}
