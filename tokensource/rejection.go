package tokensource

import (
	"context"
	"errors"
	"time"
)

// A rejectedError is an issuer's 4xx that gave no sign of passing.
type rejectedError struct{ mark }

// A rejectionHolder says whether an error is a rejection that is still to be
// confirmed. One inside a parent Renewer's error has been already.
type rejectionHolder interface{ unconfirmed() bool }

func (*rejectedError) unconfirmed() bool     { return true }
func (*renewerError) unconfirmed() bool      { return false }
func (*ExpiredTokenError) unconfirmed() bool { return false }

// confirmingRejections returns source as it is asked once it has worked. An
// issuer that cannot check a login often answers as if the login were wrong, as
// Vault does while a cluster's API is down, so only its third "no" is believed.
//
// The pauses are within the fetch, so that callers hear a token or a verdict, and
// a Group does not take one member's "no" for an outage.
func confirmingRejections[T any](source Func[T]) Func[T] {
	return func(ctx context.Context) (Token[T], error) {
		token, err := source(ctx)
		for _, pause := range []time.Duration{time.Second, 2 * time.Second} {
			var rejection rejectionHolder
			if !errors.As(err, &rejection) || !rejection.unconfirmed() {
				break
			}
			select {
			case <-ctx.Done():
				return token, err
			case <-time.After(pause):
				token, err = source(ctx)
			}
		}
		return token, err
	}
}
