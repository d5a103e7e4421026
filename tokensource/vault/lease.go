package vault

import (
	"context"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

// A lease is a token or a secret, with how long Vault has granted it. It is never modified.
type lease[T any] struct {
	tokensource.Token[T]
	id      string        // a secret's, if Vault can extend it
	owner   string        // the token that a secret dies with
	fullTTL time.Duration // the most that it has been granted at once
}

// newLease returns the lease of value for a TTL in r, where zero means no end.
func newLease[T any](value T, r reply, seconds int) *lease[T] {
	l := &lease[T]{Token: tokensource.Token[T]{Value: value}}
	if seconds > 0 {
		return l.extended(r, seconds)
	}
	return l
}

func (l *lease[T]) extended(r reply, seconds int) *lease[T] {
	next := *l
	next.Expiry, next.Leased = r.after(seconds), true
	next.fullTTL = max(l.fullTTL, time.Duration(seconds)*time.Second)
	return &next
}

// nearItsEnd reports whether it is time for a successor. Vault extends a lease
// by less and less as it nears its maximum TTL.
func (l *lease[T]) nearItsEnd() bool { return time.Until(l.Expiry) <= l.fullTTL/2 }

// successorOrSelf returns successor or, if that could not be had, l for as long as its
// last extension gained anything on before.
func (l *lease[T]) successorOrSelf(ctx context.Context, before, successor *lease[T], err error) (*lease[T], error) {
	if err != nil && l != nil && l.Expiry.Sub(before.Expiry) > time.Second { // Vault rounds down to whole seconds
		tokensource.Logger(ctx).WarnContext(ctx, "credfresh: a Vault lease needs a successor and has none yet", "error", err.Error())
		return l, nil
	}
	return successor, err
}
