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
	"github.com/credfresh/credfresh/tokensource"
)

// longestWait limits the wait for the lock when the context sets no deadline.
const longestWait = 30 * time.Second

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
	s := &source[T]{src: src, store: store, key: key}
	t := reflect.TypeFor[T]()
	if err := storable(t, map[reflect.Type]bool{}); err != nil {
		s.err = tokensource.Permanent(fmt.Errorf("a token of type %v cannot be shared: %w", t, err))
	}
	return s
}

type source[T any] struct {
	src   tokensource.Source[T]
	store Store
	key   string
	err   error                    // why T cannot be shared
	last  atomic.Pointer[entry[T]] // the latest answer
}

// String keeps the name that src gives the credential.
func (s *source[T]) String() string {
	if named, ok := s.src.(fmt.Stringer); ok {
		return named.String()
	}
	return s.key
}

func (s *source[T]) Token(ctx context.Context) (tokensource.Token[T], error) {
	if s.err != nil {
		return tokensource.Token[T]{}, s.err
	}
	e, err := s.answer(ctx)
	if err != nil {
		return tokensource.Token[T]{}, err
	}
	s.last.Store(e)
	return e.token, nil
}

// answer goes through the store if it can, and around it if it must.
func (s *source[T]) answer(ctx context.Context) (*entry[T], error) {
	var (
		asked    = time.Now()
		got      *entry[T]
		fetchErr error
	)
	storeErr := s.update(ctx, func(ctx context.Context, old []byte) ([]byte, error) {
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
	case ctx.Err() != nil || tokensource.IsFatal(storeErr):
		return nil, fmt.Errorf("sharing %q: %w", s.key, storeErr)
	default:
		s.warn(ctx, "the store is unavailable, so this process is fetching alone", storeErr)
		return s.choose(ctx, nil, asked)
	}
}

// choose returns stored if that will do, and otherwise fetches.
func (s *source[T]) choose(ctx context.Context, stored *entry[T], asked time.Time) (*entry[T], error) {
	last := s.last.Load()
	news := stored.news(last, asked)
	if news {
		stored.token.Cached = last != nil // a first answer replaces nothing
	}
	if news && !stored.due(ctx) {
		return stored, nil
	}
	token, err := s.src.Token(ctx)
	switch {
	case err == nil:
		return newEntry(ctx, token, stored, last), nil
	case news && !stored.same(last) && stored.usable(ctx):
		// A failed renewal does not discard a usable token, whoever fetched it.
		s.warn(ctx, "could not renew the shared token", redact.Error(err, stored.text()))
		return stored, nil
	default:
		return nil, err
	}
}

var errLocked = errors.New("gave up waiting for the store's lock")

// update is the store's Update with a limit on the wait for the lock, which
// leaves time to fetch alone if the holder is stuck.
func (s *source[T]) update(ctx context.Context, change func(context.Context, []byte) ([]byte, error)) error {
	wait := longestWait
	if deadline, ok := ctx.Deadline(); ok {
		wait = time.Until(deadline) / 2
	}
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
		slog.String("credential", s.String()),
		slog.String("key", s.key),
		slog.String("error", redact.Text(err.Error())))
}
