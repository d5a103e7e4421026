package tokensource

import (
	"context"
	"iter"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// Watch is for connections and files that must be given each new token. It
// yields the cached token, then each new one, and a lease again when it is
// extended. The Renewer keeps renewing for as long as the loop runs. A slow loop
// delays nobody, and gets the latest token.
//
// When no usable token is left, Watch waits as [Renewer.Token] does, through any
// grace, and yields Token's error once. It goes on trying, every 5 seconds or,
// after a [Permanent] error, up to every minute or so, and yields the next token
// when there is one.
//
// Only a loop that is ready for more counts as a waiting caller. So to keep the
// token fresh without spending the grace, block in the loop until ctx ends.
//
// The loop ends, with no error, when ctx ends or the Renewer is closed.
func (r *Renewer[T]) Watch(ctx context.Context) iter.Seq2[Token[T], error] {
	return func(yield func(Token[T], error) bool) {
		defer r.keepRenewing()()
		for w := (&waiter[T]{need: needChange}); ; {
			token, err := tokenOf(r.await(ctx, w))
			if ctx.Err() != nil || r.isClosed() || !yield(token, err) {
				return
			}
			if w = (&waiter[T]{need: needChange, gotError: err != nil}); err == nil {
				w.old = &token
			}
		}
	}
}

// keepRenewing keeps r from going quiet until stop is called.
func (r *Renewer[T]) keepRenewing() (stop func()) {
	r.step(func(now lifetime.Instant) { r.machine.watchersChanged(now, 1) })
	return func() { r.step(func(now lifetime.Instant) { r.machine.watchersChanged(now, -1) }) }
}

// isClosed tells this Renewer's closing from a parent's, whose error is the same.
func (r *Renewer[T]) isClosed() (closed bool) {
	r.step(func(lifetime.Instant) { closed = r.machine.closed })
	return closed
}
