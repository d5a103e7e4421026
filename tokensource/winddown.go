package tokensource

import (
	"context"
	"errors"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// lookInterval bounds how long WindDown can miss the time that passed while
// the machine slept.
const lookInterval = 15 * time.Second

// WindDown returns a context that ends while the credential still works, so
// that a job can save its state and release its locks.
//
// It keeps the token renewed, and cancels the context when only margin is left
// and the last fetch failed. [context.Cause] is then an [*ExpiredTokenError].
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
		err := r.watch(ctx, margin)
		if ctx.Err() != nil {
			return
		}
		if !errors.Is(err, errClosed) {
			r.mu.Lock()
			if !errors.Is(err, ErrExpiredToken) && r.trouble != nil {
				err = r.expiredError(nil)
			}
			n := r.note(r.now(), Event{Kind: EventWindingDown, Err: err}, true)
			r.mu.Unlock()
			r.announce(n)
		}
		cancel(err)
	}()
	return ctx, func() { cancel(nil) }
}

// watch keeps the token renewed until ctx ends or the job should stop.
func (r *Renewer[T]) watch(ctx context.Context, margin time.Duration) error {
	_, err := r.Token(ctx)
	for err == nil && ctx.Err() == nil {
		r.mu.Lock()
		now := r.now()
		var wait time.Duration
		wait, err = r.look(margin, now)
		changed := r.listen()
		r.mu.Unlock()
		if err == nil {
			sleep(ctx, changed, now.Mono().Add(wait))
		}
	}
	return err
}

// look returns why the job should stop, or else when to look again. It needs
// mu held.
func (r *Renewer[T]) look(margin time.Duration, now lifetime.Instant) (time.Duration, error) {
	if r.closed {
		return 0, r.failed(errClosed)
	}
	held := r.held.Load()
	r.used.Store(true)
	r.renew(held, now)
	if held.plan.Assumed || r.trouble == nil && held.stalled == nil {
		return lookInterval, nil
	}

	slack := held.plan.Margin() // 10 seconds, or less for a short-lived token
	if r.trouble == nil {
		margin = min(margin, 3*held.stalled.Margin())
	}
	spare := now.Until(held.plan.End) - margin
	switch {
	case spare <= 0:
		return 0, r.expiredError(nil)
	case spare > slack:
		return min(spare-slack, lookInterval), nil
	}
	// The last answer may be minutes old. Ask once more before acting on it.
	if t := now.Mono(); r.flight == nil && r.fetchedAt.Before(t.Add(spare-slack)) && !t.Before(r.pausedUntil()) {
		r.startFetch(now)
	}
	return spare, nil
}
