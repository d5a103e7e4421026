package tokensource

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/credfresh/credfresh/internal/redact"
)

// Do calls f with a usable token and returns its error.
//
// If f returns an error marked with [Refused], Do replaces the token and calls
// f once more. However many callers saw the refusal, they share one
// replacement. If no different token comes, or that one is refused too, Do
// returns an [*ExpiredTokenError] that wraps the server's error.
//
// A newer token that is already at hand, from a background renewal or a shared
// store, is tried first. It may have been revoked along with the old one, so
// it does not use up the replacement, and f may be called three times in all.
//
// A refused token is not banned: while it is the one held and has not
// expired, the next call tries it.
func (r *Renewer[T]) Do(ctx context.Context, f func(context.Context, Token[T]) error) error {
	token, err := r.Token(ctx)
	if err != nil {
		return err
	}
	for replays, last := 0, false; ; replays++ {
		refusal, err := r.try(ctx, f, token)
		switch {
		case refusal == nil:
			return err
		case last:
			return r.refusedAgain(token, refusal)
		}
		next, err := r.replaceFor(ctx, token, refusal)
		if err != nil {
			return err
		}
		token, last = next.token, next.replacement || replays > 0
	}
}

// refusedAgain is the error of a call whose replacement was refused too.
func (r *Renewer[T]) refusedAgain(token Token[T], refusal *refusalError) error {
	r.mu.Lock()
	r.restReplacements()
	r.mu.Unlock()
	if !refusal.certain {
		return refusal
	}
	return &ExpiredTokenError{
		Source:  r.name,
		Hint:    cmp.Or(token.Hint, "log in again, and check this machine's clock"),
		Err:     fmt.Errorf("the server refused the token and its replacement: %w", refusal.err),
		settled: true,
	}
}

// Replace is the step beneath [Renewer.Do], for callers who replay a request
// themselves. It returns the held token if that is no longer the refused one.
// Otherwise it makes one fetch, with no retry and no grace, and may return the
// same token again.
//
// Refusals cause at most 12 fetches a minute, and none for 5 seconds after one
// that did not help. Past that, Replace repeats its last answer.
func (r *Renewer[T]) Replace(ctx context.Context, refused Token[T]) (Token[T], error) {
	r.noteRefusal(refused, &refusalError{})
	return r.await(ctx, &waiter[T]{refused: &refused})
}

// try calls f and records the verdict on token. The refusal, if it was one,
// comes back safe to show.
func (r *Renewer[T]) try(ctx context.Context, f func(context.Context, Token[T]) error, token Token[T]) (*refusalError, error) {
	err := f(ctx, token)
	if err == nil {
		if !r.accepted.Load() {
			r.noteSuccess()
		}
		return nil, nil
	}
	var refusal *refusalError
	if !errors.As(err, &refusal) {
		return nil, err
	}
	refusal = &refusalError{mark{redact.Error(refusal.err, token.text())}, refusal.certain}
	r.noteRefusal(token, refusal)
	return refusal, err
}

// replaceFor returns a token to replay with, or the error that ends the call.
// A refusal that may not be about expiry earns one fetch and no waiting, and
// stands as the answer unless the Source has a better one.
func (r *Renewer[T]) replaceFor(ctx context.Context, refused Token[T], refusal *refusalError) (*grant[T], error) {
	w := &waiter[T]{refused: &refused, refusal: refusal.err, patient: refusal.certain}
	next, err := r.await(ctx, w)
	var e *ExpiredTokenError
	if !refusal.certain && (errors.As(err, &e) && e.Outage || err == nil && next.same(refused)) {
		err = refusal
	}
	return w.got, err
}

// restReplacements notes that the last fetch did not mend a refusal. It needs mu held.
func (r *Renewer[T]) restReplacements() {
	r.replacements.rest(r.fetchedAt)
	r.outage.futile = r.outage.refused
}

func (r *Renewer[T]) noteSuccess() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.accepted.Store(true)
	r.worked = true
	if r.outage.refused {
		r.outage = outage{}
	}
}

func (r *Renewer[T]) noteRefusal(token Token[T], refusal *refusalError) {
	r.mu.Lock()
	if held := r.held.Load(); refusal.certain && held != nil && held.token.same(token) {
		r.outage.refused = true
		r.accepted.Store(false)
	}
	n := r.note(r.now(), Event{Kind: EventRefused, Err: refusal.err}, false)
	r.mu.Unlock()
	r.announce(n)
}
