package tokensource

import (
	"context"
	"fmt"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// A waiter is one call that could not be answered by a fresh token.
type waiter[T any] struct {
	refused *Token[T] // the token that will not do, if any
	refusal error     // the server's reason for that, if known
	patient bool      // it may use the retry budget and the grace

	since   time.Time // its own copy of outage.since, so that its wait has an end
	tried   bool      // it has waited for a fetch
	started bool      // it has caused one
	got     *grant[T] // what it came away with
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

	t := now.Mono()
	if !w.tried {
		r.forgetStale(t)
	}
	deadline := r.deadline(w, held, now)
	attemptAt := r.nextAttempt(t.Before(deadline), replacing)
	if r.flight == nil && !t.Before(attemptAt) && (!w.tried || t.Before(deadline)) {
		r.startFetch(now)
		w.started = true
		if replacing {
			r.flight.provoked = true
			r.replacements.spend(t)
		}
	}

	switch {
	case r.flight != nil:
		w.tried = true
		r.flight.replacing = r.flight.replacing || replacing
		if r.trouble == nil || !r.trouble.last.hung && (w.started || !r.outage.gaveUp) {
			return step[T]{}
		}
		// There is little hope in this fetch, so it gets a moment and no more.
		if limit := later(deadline, r.flight.began.Mono().Add(attemptGap)); t.Before(limit) {
			return step[T]{wakeAt: limit}
		}
	case replacing && w.patient && !w.tried && r.trouble == nil && !r.outage.futile:
		// Other refusals have used up the replacements. This one still earns its own.
		return step[T]{wakeAt: attemptAt}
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
