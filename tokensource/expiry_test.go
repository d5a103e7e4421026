package tokensource_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/tokensource"
)

func TestExpiryIsAlwaysKnown(t *testing.T) {
	now := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // where virtual time begins
	in := now.Add
	for _, c := range []struct {
		name           string
		given          token
		left, lifetime time.Duration
		assumed        bool
	}{
		{"stated", token{Value: "a", Expiry: in(time.Hour)}, time.Hour, time.Hour, false},
		{"stated, with its issue time", token{Value: "a", IssuedAt: in(-20 * time.Minute), Expiry: in(40 * time.Minute)}, 40 * time.Minute, time.Hour, false},
		{"in a JWT", token{Value: jwt(in(-time.Hour), in(time.Hour))}, time.Hour, 2 * time.Hour, false},
		{"in a JWT with no iat", token{Value: jwt(time.Time{}, in(time.Hour))}, time.Hour, time.Hour, false},
		{"stated beats a JWT", token{Value: jwt(now, in(time.Hour)), Expiry: in(time.Minute)}, time.Minute, time.Hour, false},
		{"a JWT beats a guess", token{Value: jwt(now, in(time.Hour)), Expiry: in(time.Minute), ExpiryAssumed: true}, time.Hour, time.Hour, false},
		{"absent", token{Value: "a"}, 10 * time.Minute, 10 * time.Minute, true},
		{"absent from what only looks like a JWT", token{Value: "a.b.c"}, 10 * time.Minute, 10 * time.Minute, true},
		{"guessed by the Source", token{Value: "a", Expiry: in(5 * time.Minute), ExpiryAssumed: true}, 5 * time.Minute, 5 * time.Minute, true},
		{"on a clock two hours ahead of ours", token{Value: jwt(in(2*time.Hour), in(3*time.Hour))}, time.Hour, time.Hour, false},
	} {
		virtual(t, c.name, func(t *testing.T) {
			got := worldOf(t, always(c.given, nil)).token()
			assert.Equal(t, c.left, got.Expiry.Sub(now))
			assert.Equal(t, c.lifetime, got.Expiry.Sub(got.IssuedAt))
			assert.Equal(t, c.assumed, got.ExpiryAssumed)
		})
	}
}

func TestExpiryInTheFarFutureDoesNotOverflow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worldOf(t, always(token{Value: "a", Expiry: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)}, nil))
		w.use(time.Hour)
		assert.Len(t, w.fetches(), 1)
	})
}

func TestAssumedExpiryStartsAnewWithEachAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worldOf(t, always(token{Value: "a"}, nil), tokensource.WithAssumedLifetime(4*time.Minute))
		w.use(5 * time.Minute)
		assert.Equal(t, minutes(0, 2, 4), w.fetches())
		assert.Equal(t, 8*time.Minute, w.token().Expiry.Sub(w.start))
		assert.Empty(t, w.warnings())
	})
}

func TestAssumedExpiryIsEndedOnlyByAServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{OmitExpiry: true})
		first := w.token()
		w.issuer.LogOut()
		w.use(59 * time.Minute)
		assert.Equal(t, first.Value, w.token().Value)

		pass(time.Minute)
		assert.Zero(t, expired(t, w.call()).Expiry, "a guess is not reported as a date")
	})
}

func TestRepeatingATokenNeverPostponesItsExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := worldOf(t, func(context.Context) (token, error) {
			return token{Value: "a", Expiry: time.Now().Add(time.Hour)}, nil
		})
		w.use(55 * time.Minute)
		assert.Equal(t, time.Hour, w.token().Expiry.Sub(w.start))
		pass(5 * time.Minute)
		assert.ErrorContains(t, expired(t, w.failure()), "the same token with a later expiry")
	})
}

func TestRepeatedCountdownTellsACorrectionFromASleep(t *testing.T) {
	// Like a metadata server's expires_in, read against this machine's wall clock.
	repeating := func(t *testing.T, left func(elapsed time.Duration) time.Duration) (w *world) {
		w = worldOf(t, func(context.Context) (token, error) {
			return token{Value: "a", Expiry: w.WallNow().Add(left(time.Since(w.start)))}, nil
		})
		w.token()
		return w
	}
	virtual(t, "a countdown that kept running outranks a clock set forward", func(t *testing.T) {
		w := repeating(t, func(elapsed time.Duration) time.Duration { return time.Hour - elapsed })
		pass(10 * time.Minute)
		w.Jump(2 * time.Hour)
		assert.Equal(t, 50*time.Minute, w.token().Expiry.Sub(w.WallNow()))
	})
	for _, awake := range []time.Duration{0, 10 * time.Minute} {
		virtual(t, "one begun anew does not outlast a sleep after "+awake.String(), func(t *testing.T) {
			w := repeating(t, func(time.Duration) time.Duration { return time.Hour })
			pass(awake)
			w.Jump(2 * time.Hour)
			assert.ErrorContains(t, expired(t, w.failure()), "the same token with a later expiry")
		})
	}
}

func TestNoClockKeepsADeadToken(t *testing.T) {
	// A token on the Renewer's own wall clock, as a Source on this machine gives.
	local := func(w **world) source {
		return func(context.Context) (token, error) {
			now := (*w).WallNow()
			return token{Value: now.String(), Expiry: now.Add(time.Hour)}, nil
		}
	}
	virtual(t, "the machine sleeps through the expiry and the timer", func(t *testing.T) {
		var w *world
		w = worldOf(t, local(&w))
		before := w.token()
		w.Jump(8 * time.Hour)
		assert.NotEqual(t, before.Value, w.token().Value)
	})
	virtual(t, "the machine sleeps through the renewal time", func(t *testing.T) {
		var w *world
		w = worldOf(t, local(&w))
		before := w.token()
		w.Jump(45 * time.Minute)
		assert.Equal(t, before.Value, w.token().Value, "it is still usable")
		synctest.Wait()
		assert.NotEqual(t, before.Value, w.token().Value)
	})
	virtual(t, "the clock is set back", func(t *testing.T) {
		var w *world
		w = worldOf(t, local(&w))
		before := w.token()
		w.Jump(-2 * time.Hour)
		pass(time.Hour)
		assert.NotEqual(t, before.Value, w.token().Value)
	})
	virtual(t, "the clock is set back while a replacement hangs", func(t *testing.T) {
		w := newWorld(t, script{}, tokensource.WithFetchTimeout(10*time.Hour))
		before := w.token()
		w.issuer.SetScript(script{Latency: 2 * time.Hour})
		go func() { _, _ = w.Replace(t.Context(), before) }()
		synctest.Wait()
		w.Jump(-5 * time.Hour)
		pass(time.Hour)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := w.Token(ctx)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestFastClockIsNamedAndCausesNoStorm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{})
		w.Jump(2 * time.Hour)
		for range 600 {
			assert.Contains(t, expired(t, w.failure()).Hint, "clock")
			pass(100 * time.Millisecond)
		}
		assert.LessOrEqual(t, len(w.fetches()), 12)
	})
}

func TestTokenThatExpiresOnItsWayIsAskedForAgain(t *testing.T) {
	// delayed holds up each of its first n tokens after issuing it.
	delayed := func(t *testing.T, n int, delay func(*world)) (w *world) {
		w = worldOf(t, func(context.Context) (token, error) {
			now := w.WallNow()
			if len(w.fetches()) <= n {
				delay(w)
			}
			return token{Value: now.String(), IssuedAt: now, Expiry: now.Add(time.Second)}, nil
		})
		return w
	}
	stall := func(*world) { time.Sleep(2 * time.Second) }
	for name, delay := range map[string]func(*world){
		"the process stalls": stall,
		"the machine sleeps": func(w *world) { w.Jump(8 * time.Hour) },
	} {
		virtual(t, name, func(t *testing.T) {
			w := delayed(t, 1, delay)
			assert.True(t, w.token().Expiry.After(w.WallNow()))
			assert.Len(t, w.fetches(), 2)
		})
	}
	virtual(t, "but not for ever", func(t *testing.T) {
		w := delayed(t, 1000, stall)
		took := timed(func() { assert.ErrorContains(t, w.failure(), "expired while it was being fetched") })
		assert.LessOrEqual(t, took, 32*time.Second, "the retry budget and one last fetch")
	})
}
