package tokensource

import (
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// This file decides how long callers wait, and how often they may cause a
// fetch meanwhile. Its methods need mu held.

// forgetAfter is how long it takes a failure to say nothing about the next fetch.
const forgetAfter = 5 * time.Minute

// An outage is a spell in which callers need a token and there is none for
// them. They share it, so that all give up at the same moment.
type outage struct {
	since    time.Time // when the first caller had to wait; zero if none has
	refused  bool      // a server said that the held token has expired
	futile   bool      // and asking the Source has not helped
	remindAt time.Time // when to say again that callers are waiting out the grace
	gaveUp   bool      // callers have had an error, so the grace is spent
}

// forgetStale lets a call that follows a long silence start afresh, with a
// retry budget of its own and none of the old errors.
func (r *Renewer[T]) forgetStale(now time.Time) {
	if r.flight == nil && now.Sub(later(r.fetchedAt, r.pausedUntil())) > forgetAfter {
		r.trouble, r.outage.since = nil, time.Time{}
	}
}

// deadline returns when w stops waiting for further attempts.
func (r *Renewer[T]) deadline(w *waiter[T], held *grant[T], now lifetime.Instant) time.Time {
	if !w.patient {
		return time.Time{}
	}
	if r.outage.since.IsZero() {
		r.outage.since = now.Mono()
	}
	if w.since.IsZero() {
		w.since = r.outage.since
	}
	if held != nil && !held.plan.Assumed && !r.outage.refused && !now.Before(held.plan.Cutoff) {
		r.worked = true // the token lived to its stated expiry
	}

	var patience time.Duration
	if r.trouble != nil && !r.trouble.last.fatal {
		patience = r.retryBudget
	}
	if r.graceApplies() {
		patience = max(patience, r.grace)
	}
	return w.since.Add(patience)
}

func (r *Renewer[T]) graceApplies() bool { return r.grace > 0 && r.worked && !r.outage.gaveUp }

// nextAttempt returns the earliest time at which a waiter may cause a fetch.
// hopeful says that it has not reached its deadline.
func (r *Renewer[T]) nextAttempt(hopeful, replacing bool) time.Time {
	var at time.Time
	if t := r.trouble; t != nil {
		gap := attemptGap
		if hopeful && !t.last.fatal {
			gap = min(gap, t.delay)
		}
		at = later(r.fetchedAt.Add(gap), r.pausedUntil())
	}
	if replacing {
		at = later(at, r.replacements.next())
	}
	return at
}

// pausedUntil returns the end of the pause that the issuer asked for.
func (r *Renewer[T]) pausedUntil() time.Time {
	if r.trouble == nil {
		return time.Time{}
	}
	return r.fetchedAt.Add(r.trouble.last.pause)
}

// remind says what to do, now and then, while callers wait out the grace.
func (r *Renewer[T]) remind(w *waiter[T], deadline time.Time, now lifetime.Instant) *notice {
	if !r.graceApplies() || now.Mono().Before(r.outage.remindAt) {
		return nil
	}
	r.outage.remindAt = now.Mono().Add(warningGap)
	return r.note(now, Event{Kind: EventWaiting, Duration: deadline.Sub(now.Mono()), Err: r.expiredError(w.refusal)}, true)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
