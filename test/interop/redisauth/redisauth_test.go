// Package redisauth_test runs package redisauth against a real Redis.
package redisauth_test

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/redisserver"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/redisauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

const (
	lifetime = 4 * time.Second
	length   = 3 * lifetime
)

// A cache is a Redis whose user "app" has each live token as a password.
// Redis expires no password itself, so that is scripted.
type cache struct {
	*redisserver.Server
	t       *testing.T
	admin   *redis.Client
	issuer  *tokentest.Issuer
	renewer *tokensource.Renewer[string]
}

func newCache(t *testing.T) *cache {
	c := &cache{Server: redisserver.Start(t, "--appendonly", "no"), t: t, issuer: tokentest.NewIssuer(tokentest.Script{Lifetime: lifetime})}
	c.admin = c.Client()
	c.renewer = tokensource.New(tokensource.Func[string](func(ctx context.Context) (tokensource.Token[string], error) {
		token, err := c.issuer.Token(ctx)
		if err != nil {
			return token, err
		}
		time.AfterFunc(lifetime, func() { c.admin.ACLSetUser(t.Context(), "app", "<"+token.Value) }) // it may be gone already
		return token, c.admin.ACLSetUser(ctx, "app", "on", "~*", "&*", "+@all", ">"+token.Value).Err()
	}), tokensource.WithLogger(slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { _ = c.renewer.Close() })
	return c
}

// revoke removes every password, and closes the connections that used them.
func (c *cache) revoke() {
	require.NoError(c.t, c.admin.ACLSetUser(c.t.Context(), "app", "resetpass").Err())
	require.NoError(c.t, c.admin.ClientKillByFilter(c.t.Context(), "USER", "app").Err())
}

func (c *cache) open(options redis.Options) *redis.Client {
	options.Addr, options.PoolSize, options.ReadTimeout = c.Addr, 8, time.Minute
	client := redis.NewClient(&options)
	c.t.Cleanup(func() { _ = client.Close() })
	return client
}

func increment(client *redis.Client) func(context.Context) error {
	return func(ctx context.Context) error { return client.Incr(ctx, "count").Err() }
}

// reauthentications reports whether the server has run an AUTH. A new connection uses HELLO.
func (c *cache) reauthentications() bool {
	return c.admin.InfoMap(c.t.Context(), "commandstats").Item("Commandstats", "cmdstat_auth") != ""
}

func TestPoolAndSubscriberOutliveTheirPasswords(t *testing.T) {
	t.Parallel()
	c := newCache(t)
	provider := redisauth.NewProvider(c.renewer, func(token string) (string, string) { return "app", token })
	client := c.open(redis.Options{StreamingCredentialsProvider: provider})
	client.AddHook(provider)

	var heard atomic.Int32
	var listening sync.WaitGroup
	subscription := client.Subscribe(t.Context(), "news")
	listening.Go(func() {
		for range subscription.Channel() {
			heard.Add(1)
		}
	})
	isHeard := func() bool {
		before := heard.Load()
		c.admin.Publish(t.Context(), "news", "hello")
		time.Sleep(20 * time.Millisecond)
		return heard.Load() > before
	}
	require.Eventually(t, isHeard, time.Minute, time.Millisecond)

	require.Empty(t, interop.Work(t, length, func() {
		assert.True(t, c.reauthentications(), "open connections were given new tokens")
		assert.Eventually(t, isHeard, time.Minute, time.Millisecond)
		c.revoke()
	}, increment(client)))
	assert.Equal(t, strconv.Itoa(interop.Operations), c.admin.Get(t.Context(), "count").Val(), "no command ran twice")
	assert.Greater(t, len(c.issuer.Fetches()), 3)
	assert.Eventually(t, isHeard, time.Minute, time.Millisecond, "the subscriber is back")
	require.NoError(t, subscription.Close())
	listening.Wait()

	c.issuer.LogOut()
	interop.AwaitEndedLogin(t, c.revoke, increment(client), "log in again")
}

func TestCredentialsProviderContextForComparison(t *testing.T) {
	t.Parallel()
	c := newCache(t)
	client := c.open(redis.Options{CredentialsProviderContext: func(ctx context.Context) (string, string, error) {
		token, err := c.renewer.Token(ctx)
		return "app", token.Value, err
	}})
	_, stop := c.renewer.WindDown(t.Context(), 0) // which keeps it renewing, as ours does
	defer stop()
	for _, err := range interop.Work(t, length, func() {
		assert.False(t, c.reauthentications())
		c.revoke()
	}, increment(client)) {
		require.ErrorContains(t, err, "WRONGPASS")
	}
}

func TestUserWhoIsNotAllowedGetsRedissOwnError(t *testing.T) {
	t.Parallel()
	c := newCache(t)
	provider := redisauth.NewProvider(c.renewer, func(token string) (string, string) { return "nobody", token })
	client := c.open(redis.Options{StreamingCredentialsProvider: provider})
	client.AddHook(provider)
	err := increment(client)(t.Context())
	assert.True(t, redis.IsAuthError(err), "%v", err)
	assert.False(t, tokensource.IsFatal(err))
}
