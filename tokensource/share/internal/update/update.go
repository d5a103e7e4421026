// Package update holds the rules that every store's Update follows.
package update

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/credfresh/credfresh/tokensource"
)

// The limits of a key and of a value, in bytes.
const (
	MaxKey   = 1 << 10
	MaxValue = 1 << 20
)

// ErrTooLarge is the error for a value longer than [MaxValue].
var ErrTooLarge = fmt.Errorf("the value is larger than the limit of %d MiB", MaxValue>>20)

// Deletes reports whether change deletes a value that is too large to read,
// which is all that may be done with one.
func Deletes(ctx context.Context, change func(context.Context, []byte) ([]byte, error)) bool {
	next, err := change(ctx, []byte("(too large)"))
	return err == nil && len(next) == 0
}

// A Reader is a store that can read a value while another process has its lock.
type Reader interface {
	ReadUnlocked(ctx context.Context, key string) ([]byte, error)
}

// A held marks the context of an update, so that those nested in it know.
type held struct{ store, key string }

// Begin checks key and returns the context for its update. store tells one
// store from another.
func Begin(ctx context.Context, store, key string) (context.Context, error) {
	switch {
	case key == "" || len(key) > MaxKey:
		return nil, tokensource.Permanent(fmt.Errorf("a store's key must be 1 to %d bytes long, not %d", MaxKey, len(key)))
	case ctx.Value(held{store, key}) != nil:
		return nil, tokensource.Permanent(fmt.Errorf("the update of %q would wait for itself; give each thing in the store a key of its own", key))
	}
	return context.WithValue(ctx, held{store, key}, true), nil
}

// Lock calls try until it reports true, fails or ctx ends. The pauses are
// random and grow, so that a crowd of waiters leaves the holder room to work.
func Lock(ctx context.Context, try func() (bool, error)) error {
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(2*time.Millisecond),
		backoff.WithMaxInterval(200*time.Millisecond),
		backoff.WithMaxElapsedTime(0),
	)
	for ctx.Err() == nil {
		if locked, err := try(); locked || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(pauses.NextBackOff()):
		}
	}
	return ctx.Err()
}
