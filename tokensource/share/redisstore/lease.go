package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/credfresh/credfresh/tokensource/share"
)

// In each script KEYS[1] is the lock, KEYS[2] the value and ARGV[1] the holder.
// Each is safe to run twice, because the client repeats a command whose reply
// was lost.
var (
	// ARGV[2] is the term and ARGV[3] the most to read. It returns the value,
	// or nil if somebody else has the lock.
	acquireScript = redis.NewScript(`
		local holder = redis.call('GET', KEYS[1])
		if holder and holder ~= ARGV[1] then return false end
		local value = redis.call('GETRANGE', KEYS[2], 0, ARGV[3])
		redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
		return value`)

	// ARGV[1] is here the most to read.
	readScript = redis.NewScript(`return redis.call('GETRANGE', KEYS[2], 0, ARGV[1])`)

	// ARGV[2] is the term.
	extendScript = redis.NewScript(`
		if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
		return redis.call('PEXPIRE', KEYS[1], ARGV[2])`)

	// ARGV[2] is the value that the holder found, ARGV[3] the new one and ARGV[4]
	// the most to read. A lease that has lapsed is good enough if nobody has come
	// since: the new value may be the only copy of a rotated refresh token.
	saveScript = redis.NewScript(`
		local holder, value = redis.call('GET', KEYS[1]), redis.call('GETRANGE', KEYS[2], 0, ARGV[4])
		if value == ARGV[3] then return 1 end
		if value ~= ARGV[2] or holder and holder ~= ARGV[1] then return 0 end
		if ARGV[3] == '' then redis.call('DEL', KEYS[2]) else redis.call('SET', KEYS[2], ARGV[3]) end
		return 1`)

	releaseScript = redis.NewScript(`
		if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
		return redis.call('DEL', KEYS[1])`)
)

var errLeaseLost = errors.New("the lock was lost, and another process has taken it or the value has changed since")

// A lease is one hold on the lock of a key.
type lease struct {
	*store
	key         string
	names       []string // of the lock and the value
	holder      string
	found       []byte // the sealed value when the lease began
	stopKeeping func()
}

// namesOf returns the names in Redis of key's lock and value. The braces keep
// both in one slot of a Redis Cluster.
func namesOf(key string) []string {
	stem := "credfresh:{" + url.QueryEscape(key) + "}:"
	return []string{stem + "lock", stem + "value"}
}

// await returns the reply of run, or gives up when ctx ends. By default go-redis
// does not, and would wait out its own timeouts on a server that has frozen.
// If it gives up, late is called once run has returned.
func await(ctx context.Context, run func() *redis.Cmd, late func()) *redis.Cmd {
	reply := make(chan *redis.Cmd)
	go func() {
		select {
		case reply <- run():
		case <-ctx.Done():
			late()
		}
	}()
	select {
	case cmd := <-reply:
		return cmd
	case <-ctx.Done():
		return redis.NewCmdResult(nil, ctx.Err())
	}
}

func (s *store) TryLock(ctx context.Context, key string) (share.Lock, error) {
	l := &lease{store: s, key: key, names: namesOf(key), holder: rand.Text()}
	value, err := await(ctx, func() *redis.Cmd {
		return acquireScript.Run(ctx, s.client(), l.names, l.holder, s.term.Milliseconds(), maxSealed)
	}, func() { l.release(context.WithoutCancel(ctx)) }).Text()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	l.found, l.stopKeeping = []byte(value), l.keep(context.WithoutCancel(ctx))
	return l, nil
}

func (l *lease) Read(context.Context) ([]byte, error) { return l.open(l.key, l.found) }

func (l *lease) Unlock(ctx context.Context) {
	l.stopKeeping()
	l.release(ctx)
}

// keep extends the lease until stop is called.
//
// Losing it does not interrupt the holder, who may be in the middle of an
// exchange that cannot be repeated. It is Write that decides.
func (l *lease) keep(ctx context.Context) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(l.term / 4):
				extendScript.Run(ctx, l.client(), l.names, l.holder, l.term.Milliseconds())
			}
		}
	}()
	return stop
}

// Write replaces the value that was found, and no other.
func (l *lease) Write(ctx context.Context, value []byte) error {
	sealed := l.sealer.seal(l.key, value)
	ctx, cancel := context.WithTimeout(ctx, defaultLease)
	defer cancel()
	saved, err := await(ctx, func() *redis.Cmd {
		return saveScript.Run(ctx, l.client(), l.names, l.holder, l.found, sealed, maxSealed)
	}, func() {}).Bool()
	if err == nil && !saved {
		return errLeaseLost
	}
	return err
}

// release gives up the lock. If that fails, the lease lapses by itself.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, l.term)
	defer cancel()
	await(ctx, func() *redis.Cmd { return releaseScript.Run(ctx, l.client(), l.names, l.holder) }, func() {})
}
