package tokensource_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

var tenMinutesGrace = tokensource.WithGrace(10 * time.Minute)

func TestGraceWaitsForANewLogin(t *testing.T) {
	for name, end := range map[string]func(*world){
		"the token lives to its expiry": func(w *world) { w.token(); w.issuer.LogOut(); pass(time.Hour) },
		"a working token is revoked":    func(w *world) { require.NoError(w.t, w.call()); w.issuer.LogOut(); w.issuer.Revoke() },
	} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, script{}, tenMinutesGrace)
			end(w)
			before := len(w.warnings())
			time.AfterFunc(3*time.Minute+time.Second, w.issuer.LogIn)
			took := timed(func() { together(20, func(int) { assert.NoError(t, w.call()) }) })
			assert.InDelta(t, 183, took.Seconds(), 3, "asks every 5 seconds")

			assert.Contains(t, w.kinds(), tokensource.EventWaiting)
			said := w.warnings()[before:]
			assert.LessOrEqual(t, len(said), 8, "not once for each caller")
			assert.Regexp(t, `waiting for a new token.*grace_left=10m0s.*log in again`, said)
		})
	}
}

func TestGraceIsOneDeadlinePerOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{}, tenMinutesGrace)
		for range 2 {
			require.NoError(t, w.call())
			w.issuer.LogOut()
			pass(2 * time.Hour)

			began := time.Now()
			together(10, func(i int) {
				time.Sleep(time.Duration(i) * time.Minute)
				if i == 0 { // the deadline outlasts the caller who set it
					ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
					defer cancel()
					_, err := w.Token(ctx)
					assert.ErrorIs(t, err, context.DeadlineExceeded)
					return
				}
				assert.ErrorIs(t, w.call(), tokensource.ErrExpiredToken)
				assert.Equal(t, 10*time.Minute, time.Since(began))
			})
			assert.Zero(t, timed(func() { assert.ErrorIs(t, w.call(), tokensource.ErrExpiredToken) }), "the grace is spent")

			w.issuer.LogIn()
			pass(5 * time.Second)
		}
	})
}

func TestGraceIsSpentOnlyByWaitingItOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{}, tenMinutesGrace)
		require.NoError(t, w.call())
		w.issuer.LogOut()
		pass(2 * time.Hour)
		hasty, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, w.Do(hasty, w.api.Call), context.DeadlineExceeded)

		for _, want := range minutes(10, 0) {
			pass(6 * time.Hour)
			assert.Equal(t, want, timed(func() { assert.Error(t, w.call()) }))
		}
	})
}

func TestGraceDoesNotApplyToWhatNeverWorked(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"logged out":           func(w *world) { w.issuer.LogOut() },
		"expired on arrival":   func(w *world) { w.issuer.SetScript(script{Lifetime: -time.Minute}) },
		"refused at first use": func(w *world) { w.token(); w.issuer.Revoke(); w.issuer.LogOut() },
		"refused, expiry guess": func(w *world) {
			w.issuer.SetScript(script{OmitExpiry: true})
			w.token()
			w.issuer.LogOut()
			pass(2 * time.Hour)
		},
	} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, script{}, tenMinutesGrace)
			spoil(w)
			assert.Zero(t, timed(func() { assert.ErrorIs(t, w.call(), tokensource.ErrExpiredToken) }))
		})
	}
}

func TestGraceEndsWithTheCallersContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{}, tenMinutesGrace)
		require.NoError(t, w.call())
		w.issuer.LogOut()
		w.issuer.Revoke()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(62*time.Second, cancel)
		assert.Equal(t, 62*time.Second, timed(func() { assert.ErrorIs(t, w.Do(ctx, w.api.Call), context.Canceled) }))
	})
}
