// Package rewrite tells a file that is being written from one that has gone
// bad, by how long the trouble has lasted.
package rewrite

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

const (
	// The pauses between attempts double from the one to the other.
	shortestPause = 500 * time.Millisecond
	longestPause  = 4 * time.Second
)

// An Attempt gets a token. If a file that is being written would explain its
// error, window is how long the writer gets, and otherwise it is zero.
type Attempt[T any] func(context.Context) (token tokensource.Token[T], window time.Duration, err error)

// A Retrier gives a file's writer time to finish, once for each spell of
// trouble. The zero value is ready, and it is safe for concurrent use.
type Retrier[T any] struct {
	failingSince atomic.Pointer[time.Time] // nil unless a writer is being given time
	hasWorked    atomic.Bool
	usableUntil  atomic.Pointer[time.Time] // of the last token; nil unless it stated an expiry
}

// Do repeats try until its window has passed. It waits within the fetch, which
// keeps callers waiting too, so that the Renewer hears only a token or the
// true cause.
func (r *Retrier[T]) Do(ctx context.Context, try Attempt[T]) (tokensource.Token[T], error) {
	retryCtx := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		retryCtx, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	for {
		token, window, err := try(ctx)
		if err == nil {
			r.worked(ctx, token)
		}
		if window == 0 {
			return token, err
		}
		pause := r.pause(window)
		if pause <= 0 || retryCtx.Err() != nil {
			return token, err
		}
		select {
		case <-ctx.Done():
			return token, err
		case <-retryCtx.Done():
		case <-time.After(pause):
		}
	}
}

// HasWorked reports whether any attempt has brought a token.
func (r *Retrier[T]) HasWorked() bool { return r.hasWorked.Load() }

// Reset ends the spell of trouble.
func (r *Retrier[T]) Reset() { r.failingSince.Store(nil) }

func (r *Retrier[T]) worked(ctx context.Context, token tokensource.Token[T]) {
	r.Reset()
	r.hasWorked.Store(true)
	r.usableUntil.Store(nil)
	if token, until := tokensource.Schedule(ctx, token, time.Now()); !token.ExpiryAssumed {
		r.usableUntil.Store(&until)
	}
}

// pause returns the time until the next attempt, which is not positive if there is to be none.
func (r *Retrier[T]) pause(window time.Duration) time.Duration {
	now := time.Now()
	since := cmp.Or(r.failingSince.Load(), &now)
	r.failingSince.Store(since)
	if until := r.usableUntil.Load(); until != nil && until.After(now) {
		// A WindDown needs most of the time that the token has left. Callers
		// still get it meanwhile, and the Renewer asks again.
		window = min(window, until.Sub(*since)/8)
	}
	spent := now.Sub(*since)
	return min(max(spent, shortestPause), longestPause, window-spent)
}
