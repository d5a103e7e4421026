package tokensource_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

func (w *world) windDown(margin time.Duration) context.Context {
	job, cancel := w.WindDown(w.t.Context(), margin)
	w.t.Cleanup(cancel)
	synctest.Wait()
	return job
}

func TestWindDownCancelsWhileTheTokenStillWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		job := w.windDown(5 * time.Minute)
		pass(130 * time.Minute) // renewed at 40, 80 and 120 with nobody calling
		w.issuer.LogOut()
		<-job.Done()

		assert.Equal(t, 175*time.Minute, time.Since(w.start))
		assert.Equal(t, "log in again", expired(t, context.Cause(job)).Hint)
		assert.ErrorContains(t, context.Cause(job), "expires at 03:00 UTC")
		synctest.Wait() // the job does not wait for the event
		assert.Contains(t, w.kinds(), tokensource.EventWindingDown)
		assert.NoError(t, w.call())
	})
}

func TestWindDownNeverCancelsAHealthyJob(t *testing.T) {
	for name, c := range map[string]struct {
		script script
		then   func(*world)
	}{
		"tokens shorter than the margin":       {script{Lifetime: 2 * time.Minute}, func(*world) {}},
		"a token repeated to its last minute":  {script{RepeatUntil: time.Minute}, func(*world) {}},
		"a token repeated until 45 s are left": {script{RepeatUntil: 45 * time.Second}, func(*world) {}},
		"tokens that become far shorter":       {script{}, func(w *world) { w.issuer.SetScript(script{Lifetime: 20 * time.Second}) }},
		"an assumed expiry":                    {script{OmitExpiry: true}, func(w *world) { w.issuer.LogOut() }},
		"an outage that ends just in time":     {script{}, func(w *world) { w.issuer.Outage(0, 49*time.Minute+45*time.Second) }},
	} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, c.script)
			job := w.windDown(10 * time.Minute)
			c.then(w)
			pass(6 * time.Hour)
			assert.NoError(t, context.Cause(job))
		})
	}
}

func TestWindDownGivesARepeatedTokenUntilThirtySecondsAreLeft(t *testing.T) {
	for name, value := range map[string]func() string{
		"the same token": func() string { return "a" },
		"new tokens, capped at the session's end": rand.Text,
	} {
		virtual(t, name, func(t *testing.T) {
			end := time.Now().Add(time.Hour)
			w := worldOf(t, func(context.Context) (token, error) { return token{Value: value(), Expiry: end}, nil })
			job := w.windDown(10 * time.Minute)
			<-job.Done()
			assert.Equal(t, 30*time.Second, time.Until(end))
			assert.ErrorIs(t, context.Cause(job), tokensource.ErrExpiredToken)
		})
	}
}

func TestWindDownEndsWithoutAFirstToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := newWorld(t, script{Err: errBadScope}).windDown(time.Minute)
		assert.ErrorIs(t, expired(t, context.Cause(job)), errBadScope)
	})
}

func TestWindDownEndsOnClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		job := w.windDown(time.Minute)
		require.NoError(t, w.Close())
		synctest.Wait()
		assert.ErrorContains(t, context.Cause(job), "closed")
	})
}

func TestCancelledWindDownLetsTheRenewerGoQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		job, cancel := w.WindDown(t.Context(), time.Minute)
		synctest.Wait()
		cancel()
		pass(24 * time.Hour)
		assert.Equal(t, context.Canceled, context.Cause(job))
		assert.Len(t, w.fetches(), 2)
	})
}

func TestWindDownCountsAnOverdueFetchAsFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{Lifetime: 90 * time.Second})
		job := w.windDown(20 * time.Second)
		w.issuer.SetScript(script{Latency: time.Hour})
		<-job.Done()
		assert.Equal(t, 70*time.Second, time.Since(w.start))
		assert.True(t, tokensource.IsOutage(context.Cause(job)))
		assert.ErrorContains(t, context.Cause(job), "no answer for 25s")
	})
}

func TestWindDownLetsAHealthyJobCatchUpAfterASleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w *world
		value := "a"
		w = worldOf(t, func(context.Context) (token, error) {
			time.Sleep(time.Second)
			return token{Value: value, Expiry: w.WallNow().Truncate(time.Hour).Add(time.Hour)}, nil
		})
		job := w.windDown(5 * time.Minute)
		pass(45 * time.Minute) // the token has been repeated
		value = "b"
		w.Jump(8*time.Hour + 20*time.Minute)
		pass(time.Minute)
		assert.NoError(t, context.Cause(job))
	})
}

// A fullPipe is a log that blocks until the test ends.
type fullPipe struct{ t *testing.T }

func (p fullPipe) Write(b []byte) (int, error) { <-p.t.Context().Done(); return len(b), nil }

func TestBlockedLogStopsNeitherWindDownNorCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{}, tokensource.WithLogger(slog.New(slog.NewTextHandler(fullPipe{t}, nil))))
		job := w.windDown(5 * time.Minute)
		w.issuer.LogOut()
		<-job.Done()
		assert.Equal(t, 55*time.Minute, time.Since(w.start))

		w.issuer.LogIn()
		w.issuer.Revoke()
		assert.LessOrEqual(t, timed(func() { pass(5 * time.Second); assert.NoError(t, w.call()) }), 5*time.Second)
	})
}
