// Package redisstore keeps shared tokens in Redis, for processes on many
// machines.
//
// Values are encrypted under a key of yours and bound to their name, so Redis
// and its backups hold no token in the clear. The lock is a lease, which the
// holder extends while it works. A holder that has lost its lease cannot
// overwrite a newer value.
//
// # The stored format
//
// A key uses credfresh:{KEY}:value and credfresh:{KEY}:lock, with KEY escaped as
// in a URL's query. HKDF-SHA-256 of your encryption key, with no salt and the
// info "credfresh redisstore 1", gives 32 bytes of AES key and then 8 of
// fingerprint. A value is, in order:
//
//   - the 9 bytes "credfresh", and the version, 1, in one byte;
//   - the fingerprint, which tells a wrong key from damage;
//   - a random nonce of 12 bytes;
//   - AES-256-GCM ciphertext and tag, whose additional data is the first 18
//     bytes and then the unescaped key.
package redisstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/credfresh/credfresh/tokensource/share"
)

const (
	defaultLease  = 10 * time.Second
	shortestLease = 100 * time.Millisecond
)

// An Option changes one of the store's defaults.
type Option func(*store)

// WithLease sets how long a lock outlives a holder that is killed or cut off.
// The default is 10 seconds and the least is 100 milliseconds. It does not
// limit how long a live holder may work.
func WithLease(d time.Duration) Option {
	return func(s *store) { s.term = d }
}

// New returns a store in the Redis that client reaches. It does no I/O, and
// the client remains the caller's to close.
//
// secret is the encryption key: 32 random bytes, the same in every process. A
// value that was written under another one gives a permanent error and is left
// as it is.
func New(client redis.Scripter, secret []byte, opts ...Option) (share.Store, error) {
	sealer, err := newSealer(secret)
	if err != nil {
		return nil, fmt.Errorf("redisstore: %w", err)
	}
	s := &store{client: func() redis.Scripter { return client }, sealer: sealer, term: defaultLease}
	for _, opt := range opts {
		opt(s)
	}
	switch {
	case client == nil:
		return nil, errors.New("redisstore: the client is nil")
	case s.term < shortestLease:
		return nil, fmt.Errorf("redisstore: the lease must be at least %v, not %v", shortestLease, s.term)
	}
	return share.NewStore(s), nil
}

// A store is a [share.Driver].
type store struct {
	client func() redis.Scripter // a func, so that fmt cannot print its password
	sealer *sealer
	term   time.Duration // of a lease
}

func (s *store) String() string { return "Redis" }

func (s *store) Locate(key string) string { return namesOf(key)[1] }

func (s *store) ReadUnlocked(ctx context.Context, key string) ([]byte, error) {
	sealed, err := await(ctx, func() *redis.Cmd { return readScript.Run(ctx, s.client(), namesOf(key), maxSealed) }, func() {}).Text()
	if err != nil {
		return nil, err
	}
	return s.open(key, []byte(sealed))
}

// open is the sealer's, with the name that a person needs to delete the value.
func (s *store) open(key string, sealed []byte) ([]byte, error) {
	value, err := s.sealer.open(key, sealed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Locate(key), err)
	}
	return value, nil
}
