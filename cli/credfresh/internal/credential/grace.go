package credential

import (
	"context"
	"errors"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

// A Relation is what is known of the logins behind two credentials.
type Relation int

// The relations between two logins.
const (
	AnyLogin  Relation = iota // they may differ
	SameLogin                 // if one has ended, so has the other
)

// failureRepeatsFor is how long [tokensource.Renewer.Token] repeats a failure before it makes a new attempt.
const failureRepeatsFor = 5 * time.Second

// GetUnderGraceOf is Get for a credential that may never have worked, and so has no grace.
// If it fails, it waits with other, which has one, and asks again once that has a value.
// With [SameLogin], a value of a login that has ended does not count, even if it is still good.
func (c *Credential) GetUnderGraceOf(ctx context.Context, other *Credential, login Relation) (Value, error) {
	hasOwnGrace := !c.Status().Expiry.IsZero()
	got, err := c.Get(ctx)
	if err == nil || hasOwnGrace {
		return got, err
	}
	if _, otherErr := other.AtHand(ctx); otherErr == nil && !errors.Is(err, tokensource.ErrExpiredToken) {
		return got, err // the trouble is c's alone
	}
	if login == AnyLogin {
		if _, otherErr := other.Get(ctx); otherErr != nil {
			return got, err
		}
		return c.getAfresh(ctx)
	}
	err = other.do(ctx, func(ctx context.Context, _ Value) (err error) {
		if got, err = c.getAfresh(ctx); errors.Is(err, tokensource.ErrExpiredToken) {
			return tokensource.Refused(err)
		}
		return err
	})
	return got, c.explain(ctx, err)
}

// getAfresh is Get, but fails only if an attempt that began after the call did.
func (c *Credential) getAfresh(ctx context.Context) (Value, error) {
	got, err := c.Get(ctx)
	if err == nil {
		return got, nil
	}
	select {
	case <-time.After(failureRepeatsFor):
		return c.Get(ctx)
	case <-ctx.Done():
		return got, err
	}
}
