package tokensource

import (
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// This file decides when to fetch while nobody is waiting. Except for tick,
// its methods need mu held.

// untilRenewal returns how long it is until the next background fetch.
func (r *Renewer[T]) untilRenewal(held *grant[T], now lifetime.Instant) time.Duration {
	wait := now.Until(held.plan.Renew)
	if r.trouble != nil {
		wait = max(wait, r.trouble.retryAt.Sub(now.Mono()))
	}
	return wait
}

// renew starts a background fetch if one is due, and otherwise sets the timer
// for it. Callers come here too, because a timer stands still while the
// machine sleeps and a quiet Renewer has none.
func (r *Renewer[T]) renew(held *grant[T], now lifetime.Instant) {
	switch {
	case r.flight != nil:
	case r.untilRenewal(held, now) <= 0:
		r.startFetch(now)
	default:
		r.setTimer(held, now)
	}
}

// setTimer arranges the next background fetch. There is none after the token
// has run out: from then on only callers cause fetches.
func (r *Renewer[T]) setTimer(held *grant[T], now lifetime.Instant) {
	switch wait := r.untilRenewal(held, now); {
	case wait > now.Until(held.plan.Cutoff):
		r.stopTimer()
	case r.timer == nil:
		r.timer = time.AfterFunc(wait, r.tick)
	default:
		r.timer.Reset(wait)
	}
}

func (r *Renewer[T]) stopTimer() {
	if r.timer != nil {
		r.timer.Stop()
	}
}

func (r *Renewer[T]) tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if held := r.held.Load(); held != nil && r.used.Load() {
		r.renew(held, r.now())
	}
}
