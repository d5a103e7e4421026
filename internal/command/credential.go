package command

import (
	"cmp"
	"context"

	"github.com/credfresh/credfresh/tokensource"
)

// A credential is a Renewer whose tokens go to other programs, so that no
// server's refusal comes back to it.
type credential[T any] struct {
	*tokensource.Renewer[T]

	// refusal, if set, returns a server's word that a token is dead, with no I/O.
	refusal func(T) error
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
	if err != nil && ctx.Err() != nil {
		// A client that tired of waiting was let down by whatever it waited out.
		err = cmp.Or(c.Status().LastError, err)
	}
	return got, err
}
