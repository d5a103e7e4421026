package tokensource

import (
	"context"
	"errors"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// WindDown returns a context that ends while the credential still works, so
// that a job can save its state and release its locks.
//
// It keeps the token renewed, and cancels the context when only margin is left
// and the last fetch failed or the present one is overdue. A fetch is overdue
// after the fetch timeout or half of what its token had left, whichever is less.
// [context.Cause] is then an [*ExpiredTokenError].
//
// It never cancels a healthy job: a Source that merely repeats its token, or
// its expiry, gets until 30 seconds before that, and an assumed expiry does
// not count.
//
// Tokens are not handed out in their last 10 seconds, so allow for those in
// margin, and do the saving under the parent context.
//
// The context also ends if no first token can be had, or if the Renewer is
// closed. Call cancel when the job is done.
func (r *Renewer[T]) WindDown(ctx context.Context, margin time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		defer r.keepRenewing()()
		w := &waiter[T]{need: needToken}
		if r.awaitAnswer(ctx, w); w.err == nil {
			w = &waiter[T]{need: needStop, margin: margin}
			r.awaitAnswer(ctx, w)
		}
		if ctx.Err() != nil {
			return
		}

		m, cause := &r.machine, w.err
		r.step(func(now lifetime.Instant) {
			if !m.closed && m.failing() != nil && !errors.Is(cause, ErrExpiredToken) {
				cause = m.expiredError(now, nil) // there never was a token
			}
			m.emit(now, Event{Kind: EventWindingDown, Err: cause}, true)
		})
		cancel(cause) // with no wait for the log, which may be blocked
	}()
	return ctx, func() { cancel(nil) }
}
