package tokensource

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// Do calls f with a usable token and returns its error. If f marks that error
// with [Refused] or [MaybeRefused], Do replaces the token and calls f again, as
// [Call.Report] describes.
func (r *Renewer[T]) Do(ctx context.Context, f func(context.Context, Token[T]) error) error {
	call, err := r.Begin(ctx)
	for again := err == nil; again; {
		again, err = call.Report(ctx, f(ctx, call.Token()))
	}
	return err
}

// A Call is one request and its replays. It is for a client that takes the
// token in one place and learns the server's answer in another; others can use
// [Renewer.Do]. A Call is not safe for concurrent use, needs no closing, and
// prints without its token.
type Call[T any] struct {
	renewer      *Renewer[T]
	token        **cachedToken[T] // see cachedToken.self
	refusalsSeen uint32           // when this attempt began
	attempt      attempt
}

// An attempt says how many replays a Call has left. Call has only four fields
// so that the compiler keeps it in registers.
type attempt uint8

const (
	firstAttempt attempt = iota
	atHandReplay         // with a token that was at hand, so a replacement can follow
	lastAttempt
)

// Begin starts a Call. It waits and fails as [Renewer.Token] does. On a cached
// token it allocates nothing, and nor do Token and a Report of nil.
func (r *Renewer[T]) Begin(ctx context.Context) (Call[T], error) {
	now := time.Now()
	token := r.fresh.Load()
	if token == nil || !token.plan.Renew.WallAfter(now) {
		var err error
		if token, err = r.slowToken(ctx); err != nil {
			return Call[T]{}, err
		}
	}
	return Call[T]{renewer: r, token: &token.self, refusalsSeen: r.refusals.Load()}, nil
}

// Token returns the token for the next attempt.
func (c *Call[T]) Token() Token[T] {
	if c.token == nil {
		return Token[T]{}
	}
	return (*c.token).Token
}

// Report tells the Renewer how an attempt went. If it returns again, make
// another with [Call.Token]. Otherwise err is the outcome of the Call.
//
//   - nil says that the token worked.
//   - An error marked [Refused] earns a replacement, with the retry budget and any
//     grace. If no different token comes, or that one is refused too, err is an
//     [*ExpiredTokenError] that wraps result.
//   - An error marked [MaybeRefused] earns one fetch and no waiting. If no
//     different token comes, or that one is refused too, err is result. A
//     Source that has failed fatally is the more useful answer, so then err is
//     an [*ExpiredTokenError], unless the Source's own has an Expiry that is
//     still ahead.
//   - Any other error comes back as it is.
//
// However many callers saw a refusal, they share one replacement. A newer token
// that is already at hand, from a background renewal or a store, is tried
// first, so there may be two replays. A token that reached its expiry during the
// attempt, as under a long stream, uses up neither, and nor does one that is
// still within its [Token.Propagation]. A refused token is not
// banned: while it is cached and has not expired, the next Call tries it.
//
// A refusal comes back with the token masked, and is no refusal to an outer Call.
func (c *Call[T]) Report(ctx context.Context, result error) (again bool, err error) {
	if result == nil && c.attempt == firstAttempt && c.renewer != nil && c.renewer.knownGood.Load() {
		return false, nil
	}
	return c.report(ctx, result)
}

func (c *Call[T]) report(ctx context.Context, result error) (again bool, err error) {
	r, refusal := c.renewer, refusalIn(result)
	switch {
	case r == nil:
		return false, result
	case result == nil:
		r.step(func(now lifetime.Instant) { r.machine.serverAccepted(now, c.refusalsSeen) })
		c.attempt = firstAttempt
		return false, nil
	case refusal == nil:
		return false, result
	}

	old := (*c.token).Token
	if old.waitForPropagation(ctx) {
		return true, nil
	}
	result = reported(result, refusal, old.secrets())
	r.step(func(now lifetime.Instant) {
		if !now.Before((*c.token).plan.Cutoff) && ctx.Err() == nil {
			c.attempt = firstAttempt
		}
		r.machine.serverRefused(now, old, result, refusal.certain)
		if c.attempt == lastAttempt {
			r.machine.replacementRefused()
		}
	})
	if c.attempt == lastAttempt {
		r.currentDelivery().wait(ctx, longestDeliveryWait)
		return false, c.refusedAgain(result, refusal.certain)
	}

	w := &waiter[T]{need: needTryReplacement, old: &old, refusal: result}
	if refusal.certain {
		w.need = needReplacement
	}
	next, err := r.await(ctx, w)
	if next == nil {
		return false, cmp.Or(err, result)
	}
	c.token, c.refusalsSeen = &next.self, r.refusals.Load()
	if c.attempt++; next.replacement {
		c.attempt = lastAttempt
	}
	return true, nil
}

// refusedAgain is the error of a Call whose replacement was refused too.
func (c *Call[T]) refusedAgain(result error, certain bool) error {
	if !certain {
		return result
	}
	return &ExpiredTokenError{
		Source:      c.renewer.machine.name,
		Hint:        cmp.Or(c.Token().Hint, "log in again, and check this machine's clock"),
		Err:         fmt.Errorf("the server refused the token and its replacement: %w", result),
		fromRenewer: true,
	}
}

// Format prints the Call without its token, whatever the verb.
func (c Call[T]) Format(f fmt.State, _ rune) { _, _ = fmt.Fprintf(f, "Call{%v}", c.Token()) }
