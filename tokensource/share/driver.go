package share

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/credfresh/credfresh/tokensource"
)

// MaxValue is the length in bytes of the longest value that a Store takes.
const MaxValue = 1 << 20

const maxKey = 1 << 10

var errTooLarge = fmt.Errorf("the value is larger than the limit of %d MiB", MaxValue>>20)

// A Driver is the part of a [Store] that is particular to one place, such as a
// database. Its type must be comparable, and String names the place in errors.
// It may have the optional method ReadUnlocked, which [Store] describes, and
// Locate(key string) string, which gives the name that a person needs to delete a value.
type Driver interface {
	fmt.Stringer

	// TryLock takes the lock on key, which is held across processes. It returns
	// nil and no error if somebody else has it.
	TryLock(ctx context.Context, key string) (Lock, error)
}

// A Lock is one hold on a key of a [Driver].
type Lock interface {
	// Read returns the value, or empty if there is none. Of a value longer than
	// [MaxValue], any MaxValue+1 bytes will do.
	Read(ctx context.Context) ([]byte, error)

	// Write replaces the value whole, or deletes it if value is empty. The
	// caller's cancellation does not reach ctx, so Write must limit its own wait.
	Write(ctx context.Context, value []byte) error

	// Unlock ends the hold. Its ctx is like that of Write.
	Unlock(ctx context.Context)
}

// NewStore returns the Store of a Driver. It adds the wait for the lock, the
// limits and the other rules of [Store.Update].
func NewStore(d Driver) Store {
	if reader, ok := d.(unlockedReader); ok {
		return readableStore{driverStore{d}, reader}
	}
	return driverStore{d}
}

type driverStore struct{ driver Driver }

func (s driverStore) String() string { return s.driver.String() }

// Format prints the Store as its name, whatever the verb, since a driver may hold a key.
func (s driverStore) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, s.String()) }

// A heldKey marks the context of an update, so that those nested in it know.
type heldKey struct {
	driver Driver
	key    string
}

func (s driverStore) checkKey(ctx context.Context, key string) error {
	switch {
	case key == "" || len(key) > maxKey:
		return tokensource.Permanent(fmt.Errorf("a store's key must be 1 to %d bytes long, not %d", maxKey, len(key)))
	case ctx.Value(heldKey{s.driver, key}) != nil:
		return tokensource.Permanent(fmt.Errorf("the update of %q would wait for itself; give each thing in the store a key of its own", key))
	}
	return nil
}

func (s driverStore) Update(ctx context.Context, key string, change func(context.Context, []byte) ([]byte, error)) error {
	if err := s.checkKey(ctx, key); err != nil {
		return err
	}
	ctx = context.WithValue(ctx, heldKey{s.driver, key}, true)
	lock, err := s.lock(ctx, key)
	if err != nil {
		return s.failure("locking", key, err)
	}
	detached := context.WithoutCancel(ctx) // the value is saved whatever becomes of the caller
	defer lock.Unlock(detached)

	old, err := lock.Read(ctx)
	if err != nil {
		return s.failure("reading", key, err)
	}
	var next []byte
	if len(old) > MaxValue { // all that may be done with it is to delete it
		if next, err = change(ctx, []byte("(too large)")); err != nil || len(next) > 0 {
			return s.foundTooLarge(key)
		}
	} else if next, err = change(ctx, bytes.Clone(old)); err != nil || bytes.Equal(next, old) {
		return err
	}
	if len(next) > MaxValue {
		return s.failure("saving", key, errTooLarge)
	}
	if err := lock.Write(detached, next); err != nil {
		return s.failure("saving", key, err)
	}
	return nil
}

// lock waits for the lock on key. The pauses are random and grow, so that a
// crowd of waiters leaves the holder room to work.
func (s driverStore) lock(ctx context.Context, key string) (Lock, error) {
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(2*time.Millisecond),
		backoff.WithMaxInterval(200*time.Millisecond),
		backoff.WithMaxElapsedTime(0),
	)
	for ctx.Err() == nil {
		if lock, err := s.driver.TryLock(ctx, key); lock != nil || err != nil {
			return lock, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(pauses.NextBackOff()):
		}
	}
	return nil, ctx.Err()
}

func (s driverStore) foundTooLarge(key string) error {
	err := errTooLarge
	if locator, ok := s.driver.(interface{ Locate(key string) string }); ok {
		err = fmt.Errorf("%s: %w", locator.Locate(key), err)
	}
	return s.failure("reading", key, err)
}

func (s driverStore) failure(action, key string, err error) error {
	return fmt.Errorf("%s %q in %v: %w", action, key, s, err)
}

// An unlockedReader can read a value while another process has its lock.
type unlockedReader interface {
	ReadUnlocked(ctx context.Context, key string) ([]byte, error)
}

type readableStore struct {
	driverStore
	reader unlockedReader
}

func (s readableStore) ReadUnlocked(ctx context.Context, key string) ([]byte, error) {
	if err := s.checkKey(ctx, key); err != nil {
		return nil, err
	}
	value, err := s.reader.ReadUnlocked(ctx, key)
	if len(value) > MaxValue {
		return nil, s.foundTooLarge(key)
	}
	if err != nil {
		return nil, s.failure("reading", key, err)
	}
	return value, nil
}
