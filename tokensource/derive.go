package tokensource

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
	"github.com/credfresh/credfresh/internal/redact"
)

// Derive returns a Source of tokens that are made with parent's and die with
// them, such as a presigned password or a Vault secret.
//
// derive may mark an error [Refused], as under parent's [Renewer.Do].
// Its token's expiry is capped at the parent token's, unless that is assumed,
// and a token that is capped by a lease is Leased. If the parent's renewal is
// under way, derive waits up to 5 seconds for the new token.
//
// When a server refuses the derived token and its replacement would come from
// the same parent token, that counts as [MaybeRefused]. If the parent has no
// other, derive runs with the same one.
//
// A parent's failure keeps its kind and hint. A fetch does not wait out the
// parent's grace, so give the child's Renewer its own. Give each Renewer a
// Source of its own; any number may share a parent.
func Derive[P, T any](parent *Renewer[P], derive func(context.Context, Token[P]) (Token[T], error)) Source[T] {
	return &derivedSource[P, T]{parent: parent, derive: derive}
}

type derivedSource[P, T any] struct {
	parent *Renewer[P]
	derive func(context.Context, Token[P]) (Token[T], error)
	last   atomic.Pointer[derivation[P, T]]
}

// A derivation is a token and the one that made it.
type derivation[P, T any] struct {
	from  Token[P]
	token Token[T]
}

var errDerivedRefused = errors.New("a token derived from it was refused")

func (s *derivedSource[P, T]) String() string { return "token derived from " + s.parent.machine.name }

func (s *derivedSource[P, T]) Token(ctx context.Context) (token Token[T], err error) {
	atHand, err := s.prepareParent(ctx)
	if err != nil {
		return token, err
	}
	call, err := s.parent.Begin(ctx)
	for again := err == nil; again; {
		from := call.Token()
		if token, err = s.derive(ctx, from); err == nil {
			token = s.capExpiry(ctx, token, from)
			token.Cached = token.Cached || atHand
			s.last.Store(&derivation[P, T]{from, token})
			return token, nil // with no Report: signing asks no server, so it cannot outweigh a refusal
		}
		again, err = call.Report(ctx, redact.Error(err, from.secrets()...))
	}
	return token, err
}

// prepareParent gets the parent a newer token if the one it has is in doubt or
// due. It reports whether a refusal is to be answered with a parent token that
// was already at hand, and so may have been revoked along with the last.
func (s *derivedSource[P, T]) prepareParent(ctx context.Context) (atHand bool, err error) {
	call, err := s.parent.Begin(ctx)
	if err != nil {
		return false, err
	}
	from, fetch, last := call.Token(), fetchFrom(ctx), s.last.Load()
	refused := fetch != nil && fetch.forRefusal && last != nil
	switch {
	case refused && last.from.sameValue(from):
		if _, err := call.Report(ctx, MaybeRefused(errDerivedRefused)); IsFatal(err) {
			return false, err
		}
		return false, nil
	case !time.Now().Before(from.RenewAt) && s.parent.Status().LastError == nil:
		ctx, cancel := context.WithTimeout(ctx, min(attemptGap, time.Until(from.Expiry)/4))
		defer cancel()
		_, _ = s.parent.Renew(ctx, from) // the old token will do
	}
	return refused, nil
}

// capExpiry returns token with no longer to live than from.
func (s *derivedSource[P, T]) capExpiry(ctx context.Context, token Token[T], from Token[P]) Token[T] {
	own := lifetime.Make(lifetime.Now(), token.claim(), nil, rulesFrom(ctx), 0)
	if from.ExpiryAssumed || !own.Assumed && !own.Expiry().After(from.Expiry) {
		return token
	}
	// The parent's expiry is known, so it replaces even an earlier guess. The
	// guess still says when to renew.
	if own.Assumed || !token.RenewAt.IsZero() {
		token.RenewAt = own.Renew.Wall()
	}
	token.Expiry, token.ExpiryAssumed = from.Expiry, false
	token.IssuedAt = own.Expiry().Add(-own.Lifetime)

	// A token that a newer parent vouches for again has in effect been extended.
	last := s.last.Load()
	token.Leased = token.Leased || from.Leased || last != nil && last.token.sameValue(token)
	return token
}
