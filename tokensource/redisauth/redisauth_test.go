package redisauth_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/auth"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/redisauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

type listener struct {
	mu   sync.Mutex
	news []auth.Credentials
	errs []error
}

func (l *listener) OnNext(c auth.Credentials) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.news = append(l.news, c)
}

func (l *listener) OnError(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.errs = append(l.errs, err)
}

func newProvider(t *testing.T, script tokentest.Script) (*tokentest.Issuer, redisauth.Provider) {
	issuer := tokentest.NewIssuer(script)
	r := tokensource.New(issuer, tokensource.WithLogger(slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { _ = r.Close() })
	return issuer, redisauth.NewProvider(r, func(token string) (string, string) { return "app", token })
}

func TestListenerGetsEachNewPasswordOnceUntilItUnsubscribes(t *testing.T) {
	for name, c := range map[string]struct {
		script tokentest.Script
		news   int
	}{"new tokens": {tokentest.Script{}, 3}, "a lease": {tokentest.Script{MaxLease: 24 * time.Hour}, 0}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				issuer, provider := newProvider(t, c.script)
				var l listener
				first, unsubscribe, err := provider.Subscribe(&l)
				require.NoError(t, err)
				_, again, err := provider.Subscribe(&l)
				require.NoError(t, err)
				assert.NotContains(t, fmt.Sprintf("%v %#[1]v", first), "tokentest.")

				time.Sleep(130 * time.Minute)
				require.NoError(t, unsubscribe())
				time.Sleep(24 * time.Hour)
				synctest.Wait()
				assert.Len(t, l.news, c.news)
				assert.Len(t, issuer.Fetches(), 5, "the Renewer goes quiet")
				assert.NoError(t, again())
			})
		})
	}
}

func TestOpenConnectionIsLeftAloneWhenTheLoginEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, provider := newProvider(t, tokentest.Script{})
		var open listener
		_, unsubscribe, err := provider.Subscribe(&open)
		require.NoError(t, err)
		issuer.LogOut()
		time.Sleep(2 * time.Hour)
		_, _, err = provider.Subscribe(&listener{})
		assert.True(t, tokensource.NeedsLogin(err))

		issuer.LogIn()
		time.Sleep(10 * time.Second)
		require.NoError(t, unsubscribe())
		synctest.Wait()
		assert.Empty(t, open.errs)
		assert.Len(t, open.news, 1)
	})
}

func TestProgramsOwnLoginIsNotTouched(t *testing.T) {
	issuer, provider := newProvider(t, tokentest.Script{})
	cmd := redis.NewStatusCmd(t.Context(), "auth", "app", "typed by a person")
	assert.NoError(t, provider.ProcessHook(func(context.Context, redis.Cmder) error { return nil })(t.Context(), cmd))
	assert.Equal(t, "typed by a person", cmd.Args()[2])
	assert.Empty(t, issuer.Fetches())
}

func ExampleNewProvider() {
	tokens := tokensource.New(tokentest.NewIssuer(tokentest.Script{}))

	provider := redisauth.NewProvider(tokens, func(token string) (user, password string) { return "app", token })
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:6379", StreamingCredentialsProvider: provider})
	client.AddHook(provider)

	fmt.Println(client.Close())
	// Output: <nil>
}
