package tokensource

import (
	"context"
	"fmt"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// An outage is a spell in which callers need a token and there is none for
// them. They share it, so that all give up at the same moment.
type outage struct {
	since    time.Time // when the first caller had to wait; zero if none has
	refused  bool      // a server said that the held token has expired
	remindAt time.Time // when to say again that callers are waiting out the grace
	gaveUp   bool      // the giving up has been announced
}

// A waiter is one call that could not be answered by a fresh token.
type waiter[T any] struct {
	refused *Token[T] // the token that will not do, if any
	refusal error     // the server's reason for that, if known
	patient bool      // it may use the retry budget and the grace

	since time.Time // its own copy of outage.since, so that its wait has an end
	tried bool      // it has waited for a fetch
	got   *grant[T] // what it came away with
}

// A step is what a waiter does next: return the token, return the error, or
// else sleep until a fetch ends or, if it is set, until wakeAt.
type step[T any] struct {
	held   *grant[T]
	err    error
	wakeAt time.Time
	notice *notice
}

// await is the slow path of every call that needs a token.
func (r *Renewer[T]) await(ctx context.Context, w *waiter[T]) (Token[T], error) {
	for {
		r.mu.Lock()
		next := r.advance(ctx, w, r.now())
		changed := r.listen()
		r.mu.Unlock()

		r.announce(next.notice)
		switch {
		case next.held != nil:
			w.got = next.held
			return next.held.token, nil
		case next.err != nil:
			return Token[T]{}, next.err
		}
		sleep(ctx, changed, next.wakeAt)
	}
}

// advance decides w's next step. It needs mu held, as do the methods below.
func (r *Renewer[T]) advance(ctx context.Context, w *waiter[T], now lifetime.Instant) step[T] {
	if r.closed {
		return step[T]{err: r.failed(errClosed)}
	}
	r.used.Store(true)
	held := r.held.Load()
	replacing := held != nil && w.refused != nil && held.token.same(*w.refused)
	if !replacing && r.usable(held, now) {
		r.renew(held, now)
		return step[T]{held: held}
	}
	if ctx.Err() != nil {
		return step[T]{err: r.interrupted(ctx.Err())}
	}

	t, deadline := now.Mono(), r.deadline(w, held, now)
	attemptAt := r.nextAttempt(t.Before(deadline), replacing)
	if r.flight == nil && !t.Before(attemptAt) && (!w.tried || t.Before(deadline)) {
		r.startFetch(now)
		if replacing {
			r.flight.provoked = true
			r.replacements.spend(t)
		}
	}

	switch {
	case r.flight != nil:
		w.tried = true
		r.flight.replacing = r.flight.replacing || replacing
		if r.trouble == nil || !r.trouble.last.hung {
			return step[T]{}
		}
		// The last fetch hung, so this one may too. It gets a moment and no more.
		if limit := later(deadline, r.flight.began.Add(attemptGap)); t.Before(limit) {
			return step[T]{wakeAt: limit}
		}
	case t.Before(deadline) && !r.pausedUntil().After(deadline):
		return step[T]{wakeAt: earlier(attemptAt, deadline), notice: r.remind(w, deadline, now)}
	}
	return r.giveUp(w, held, now)
}

// usable reports whether held may be handed out.
func (r *Renewer[T]) usable(held *grant[T], now lifetime.Instant) bool {
	if held == nil {
		return false
	}
	// A guessed expiry is reason enough to wait for a fetch. If that fails, it
	// takes a server to say that the token is dead.
	return now.Before(held.plan.Cutoff) || held.plan.Assumed && r.trouble != nil && !r.outage.refused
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
	if r.worked {
		patience = max(patience, r.grace)
	}
	return w.since.Add(patience)
}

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
	if !r.worked || r.grace == 0 || now.Mono().Before(r.outage.remindAt) {
		return nil
	}
	r.outage.remindAt = now.Mono().Add(warningGap)
	return r.note(now, Event{Kind: EventWaiting, Duration: deadline.Sub(now.Mono()), Err: r.expiredError(w.refusal)}, true)
}

// giveUp ends a wait that brought no token, or only the refused one.
func (r *Renewer[T]) giveUp(w *waiter[T], held *grant[T], now lifetime.Instant) step[T] {
	var last step[T]
	switch {
	case held == nil:
		last.err = r.fetchError()
	case !w.patient && r.trouble == nil && r.usable(held, now):
		last.held = held
	default:
		last.err = r.expiredError(w.refusal)
	}
	if w.patient && !r.outage.gaveUp {
		r.outage.gaveUp = true
		last.notice = r.note(now, Event{Kind: EventGaveUp, Err: last.err}, r.worked)
	}
	return last
}

// interrupted is the error of a wait that its own context ended. The trouble
// is quoted and not wrapped, since the Renewer has not given up.
func (r *Renewer[T]) interrupted(err error) error {
	if r.trouble == nil {
		return err
	}
	return r.failed(fmt.Errorf("%w while waiting for a token: %s", err, r.trouble.cause().Error()))
}

// listen returns a channel that is closed when the next fetch ends.
func (r *Renewer[T]) listen() <-chan struct{} {
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.changed
}

// takeListeners returns a function that wakes those who are listening now.
func (r *Renewer[T]) takeListeners() (wake func()) {
	changed := r.changed
	r.changed = nil
	return func() {
		if changed != nil {
			close(changed)
		}
	}
}

// sleep returns when ctx ends, changed is closed, or a non-zero until comes.
func sleep(ctx context.Context, changed <-chan struct{}, until time.Time) {
	var alarm <-chan time.Time
	if !until.IsZero() {
		alarm = time.After(time.Until(until))
	}
	select {
	case <-ctx.Done():
	case <-changed:
	case <-alarm:
	}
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
