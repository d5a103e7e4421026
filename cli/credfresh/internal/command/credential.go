package command

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/credfresh/credfresh/tokensource"
)

// A credential is a Renewer whose tokens go to other programs, so that no
// server's refusal comes back to it.
type credential[T any] struct {
	*tokensource.Renewer[T]

	// refusal, if set, returns a server's word that a token is dead, with no I/O.
	refusal func(T) error
	// identify, if set, finds out whose a token is. It returns nothing if it cannot.
	identify func(context.Context, T) (account, identity string)
	login    loginFacts
	// parents are the Renewers that only this one uses.
	parents []io.Closer
}

// Close closes the Renewer and its parents.
func (c credential[T]) Close() error {
	err := c.Renewer.Close()
	for _, parent := range c.parents {
		err = errors.Join(err, parent.Close())
	}
	return err
}

// get returns a token that is not known to be dead. From its first success on,
// the credential counts as having worked, so that a grace applies.
func (c credential[T]) get(ctx context.Context) (tokensource.Token[T], error) {
	var got tokensource.Token[T]
	err := c.Do(ctx, func(_ context.Context, token tokensource.Token[T]) error {
		if c.refusal != nil {
			if err := c.refusal(token.Value); err != nil {
				return tokensource.Refused(err)
			}
		}
		got = token
		return nil
	})
	return got, c.explain(ctx, err)
}

// getUnderGraceOf is get for a credential that has never worked, and so has no
// grace, but shares its login with one that has. It asks again once the other
// has a new token, which is the sign of a new login.
func (c credential[T]) getUnderGraceOf(ctx context.Context, other credential[T]) (tokensource.Token[T], error) {
	var got tokensource.Token[T]
	err := other.Do(ctx, func(ctx context.Context, _ tokensource.Token[T]) (err error) {
		if got, err = c.get(ctx); errors.Is(err, tokensource.ErrExpiredToken) {
			return tokensource.Refused(err)
		}
		return err
	})
	return got, c.explain(ctx, err)
}

// explain gives a client that tired of waiting the trouble that it waited on.
func (c credential[T]) explain(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return cmp.Or(c.Status().LastError, err)
	}
	return err
}
