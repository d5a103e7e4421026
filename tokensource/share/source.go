package share

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	// defaultTimeout stands for the time that is left if the context has no deadline.
	defaultTimeout = time.Minute

	// renewalWait is how long a process that has found a usable token waits for
	// a turn to renew it. Whoever has the lock is trying the same, and may be failing.
	renewalWait = 500 * time.Millisecond
)

// Source returns a Source that shares the tokens of src with every process
// that uses the same store and key. Give each Renewer a Source of its own.
//
// Whoever uses the key gets the token, so the key must name all that sets one
// token apart from another: issuer, identity and scope.
//
// The Source answers with the stored token, unless that is due for renewal or
// is the one it gave last time. Then it asks src, while the other processes
// wait for the result. To discard the stored token, delete the key with
// [Store.Update].
//
// A process that finds a token that is due and still usable takes it if the
// lock is busy, if a renewal has failed in the last 30 seconds, or if its own
// attempt fails or takes a third of the fetch timeout.
//
// If the store is unavailable, or stays locked for half the fetch timeout, the
// Source asks src alone and logs a warning. So src must be safe to call from
// two processes at once. One that holds a single-use refresh token in memory,
// as oauth.RefreshToken may, is not safe with or without this Source: use
// oauth.StoredLogin instead.
//
// T must be plain data whose fields are all exported, or else implement
// [encoding.BinaryMarshaler] and [encoding.BinaryUnmarshaler]. Any other type
// gives a permanent error.
func Source[T any](src tokensource.Source[T], store Store, key string) tokensource.Source[T] {
	name := key
	if named, ok := src.(fmt.Stringer); ok {
		name = named.String()
	}
	t := reflect.TypeFor[T]()
	if err := storable(t, map[reflect.Type]bool{}); err != nil {
		return sealed.Failing[T](name, fmt.Errorf("a token of type %v cannot be shared: %w", t, err))
	}
	return sealed.Source(name, (&source[T]{src: src, store: store, key: key, name: name}).fetch)
}

type source[T any] struct {
	src   tokensource.Source[T]
	store Store
	key   string
	name  string
	last  atomic.Pointer[entry[T]] // the latest answer
}

func (s *source[T]) fetch(ctx context.Context) (tokensource.Token[T], error) {
	e, err := s.answer(ctx)
	if err != nil {
		return tokensource.Token[T]{}, err
	}
	s.last.Store(e)
	return e.token, nil
}

// answer goes through the store if it can, and around it if it must.
func (s *source[T]) answer(ctx context.Context) (*entry[T], error) {
	asked := time.Now()
	giveUpAt := asked.Add(timeLeft(ctx) / 2) // which leaves time to fetch alone
	stored, err := s.read(ctx, giveUpAt)
	if err != nil {
		return s.fetchAlone(ctx, nil, err)
	}
	ready, fallback := s.consider(ctx, stored, asked)
	if ready {
		return stored, nil
	}
	wait := time.Until(giveUpAt)
	if fallback {
		wait = min(wait, renewalWait)
	}

	var (
		got      *entry[T]
		fetchErr error
	)
	storeErr := s.update(ctx, wait, func(ctx context.Context, old []byte) ([]byte, error) {
		stored, err := decode[T](old)
		if errors.Is(err, errDamaged) {
			s.warn(ctx, "fetching the shared token again", err)
		} else if err != nil {
			return nil, err
		}
		if got, fetchErr = s.choose(ctx, stored, asked); fetchErr != nil || got == stored || !got.usable(ctx) {
			return old, nil
		}
		next, err := got.encode()
		if err != nil {
			return nil, err
		}
		// All must hold the very same value, and storing can change one: a time
		// loses its monotonic reading, for instance.
		if saved, err := decode[T](next); err == nil {
			saved.token.Cached = got.token.Cached
			got = saved
		}
		return next, nil
	})

	switch {
	case fetchErr != nil:
		return nil, fetchErr
	case got != nil:
		if storeErr != nil {
			s.warn(ctx, "could not share the new token", storeErr)
		}
		return got, nil
	case fallback && errors.Is(storeErr, errLocked):
		return stored, nil
	default:
		return s.fetchAlone(ctx, stored, storeErr)
	}
}

// fetchAlone asks src without the store, unless storeErr says to stop. stored
// is what could be read before that, or nil.
func (s *source[T]) fetchAlone(ctx context.Context, stored *entry[T], storeErr error) (*entry[T], error) {
	if ctx.Err() != nil || tokensource.IsFatal(storeErr) {
		return nil, fmt.Errorf("sharing %q: %w", s.key, storeErr)
	}
	s.warn(ctx, "the store is unavailable, so this process is fetching alone", storeErr)
	return s.choose(ctx, stored, time.Now())
}

// consider reports whether stored, which may be nil, answers with no fetch, and
// whether it would do if a fetch failed. It sets the token's Cached.
func (s *source[T]) consider(ctx context.Context, stored *entry[T], asked time.Time) (ready, fallback bool) {
	last := s.last.Load()
	if !stored.serves(last, asked) {
		return false, false
	}
	stored.token.Cached = last != nil // a first answer replaces nothing
	fallback = !stored.same(last) && stored.usable(ctx)
	return !stored.due(ctx) || fallback && stored.failedRecently(), fallback
}

// choose returns stored if that will do, and otherwise fetches.
func (s *source[T]) choose(ctx context.Context, stored *entry[T], asked time.Time) (*entry[T], error) {
	ready, fallback := s.consider(ctx, stored, asked)
	if ready {
		return stored, nil
	}
	if fallback {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeLeft(ctx)/3) // less than others wait for the lock
		defer cancel()
	}
	token, err := s.src.Token(ctx)
	if err == nil {
		return newEntry(ctx, token, stored, s.last.Load()), nil
	} else if !fallback || !stored.usable(ctx) {
		return nil, err
	}

	// A failed renewal does not discard a usable token, whoever fetched it.
	s.warn(ctx, "could not renew the shared token", redact.Error(err, redact.Strings(stored.token.Value)...))
	if tokensource.IsFatal(err) || errors.Is(ctx.Err(), context.Canceled) {
		return stored, nil // no outage, so the next process should ask for itself
	}
	failed := *stored
	failed.failedAt = time.Now()
	return &failed, nil
}

func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return defaultTimeout
}

// read returns the stored entry without waiting for the lock. It returns nil if
// the store cannot do that, or if the value needs a look under the lock.
func (s *source[T]) read(ctx context.Context, deadline time.Time) (*entry[T], error) {
	reader, ok := s.store.(unlockedReader)
	if !ok {
		return nil, nil
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	data, err := reader.ReadUnlocked(ctx, s.key)
	stored, _ := decode[T](data)
	return stored, err
}

var errLocked = errors.New("gave up waiting for the store's lock")

// update is the store's Update with a limit on the wait for the lock.
func (s *source[T]) update(ctx context.Context, wait time.Duration, change func(context.Context, []byte) ([]byte, error)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	limit := time.AfterFunc(wait, func() { cancel(errLocked) })
	defer limit.Stop()

	err := s.store.Update(ctx, s.key, func(ctx context.Context, old []byte) ([]byte, error) {
		if !limit.Stop() {
			return nil, errLocked
		}
		return change(ctx, old)
	})
	if err != nil && errors.Is(context.Cause(ctx), errLocked) {
		return fmt.Errorf("%w after %v", errLocked, wait.Round(time.Millisecond))
	}
	return err
}

func (s *source[T]) warn(ctx context.Context, message string, err error) {
	tokensource.Logger(ctx).LogAttrs(ctx, slog.LevelWarn, "credfresh: "+message,
		slog.String("credential", s.name),
		slog.String("key", s.key),
		slog.String("error", redact.Text(err.Error())))
}
