package redisstore_test

import (
	"context"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/storetest"
	"github.com/credfresh/credfresh/test/interop/redisserver"
	"github.com/credfresh/credfresh/tokensource/share"
	"github.com/credfresh/credfresh/tokensource/share/redisstore"
)

func TestTheLeaseLastsWhileTheHolderWorks(t *testing.T) {
	t.Parallel()
	const term = 2 * time.Second
	client := redisserver.Start(t).Client()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	require.NoError(t, open(t, client, redisstore.WithLease(term)).Update(ctx, "key", func(context.Context, []byte) ([]byte, error) {
		cancel() // the holder may go on without its caller
		time.Sleep(term + term/4)
		left := client.PTTL(t.Context(), lockName).Val()
		assert.Positive(t, left)
		assert.LessOrEqual(t, left, term)
		return []byte("value"), nil
	}))
	assert.Zero(t, client.Exists(t.Context(), lockName).Val())
}

func TestAHolderThatLostItsLeaseSavesOnlyIfNobodyHasCome(t *testing.T) {
	client := redisserver.Start(t).Client()
	store := open(t, client)
	for name, tc := range map[string]struct {
		meanwhile func()
		want      string
	}{
		"nobody came":     {func() {}, "late"},
		"another saved":   {func() { storetest.Set(t, store, "key", "newer") }, "newer"},
		"another deleted": {func() { storetest.Set(t, store, "key", "") }, ""},
		"another is at work": {func() {
			require.NoError(t, client.Set(t.Context(), lockName, "another", 0).Err())
		}, "old"},
	} {
		storetest.Set(t, store, "key", "old")
		err := store.Update(t.Context(), "key", func(context.Context, []byte) ([]byte, error) {
			require.NoError(t, client.Del(t.Context(), lockName).Err()) // as when it lapses
			tc.meanwhile()
			return []byte("late"), nil
		})
		if tc.want == "late" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, "the lock was lost", name)
		}
		assert.Equal(t, tc.want == "old", client.GetDel(t.Context(), lockName).Val() == "another", "%s: the other's lock is kept", name)
		assert.Equal(t, tc.want, storetest.Get(t, store, "key"), name)
	}
}

func TestAnUpdateOutlivesARestartOfRedis(t *testing.T) {
	server := redisserver.Start(t)
	store := open(t, server.Client())
	storetest.Set(t, store, "key", "old")
	require.NoError(t, store.Update(t.Context(), "key", func(context.Context, []byte) ([]byte, error) {
		server.Restart()
		return []byte("rotated"), nil
	}))
	assert.Equal(t, "rotated", storetest.Get(t, store, "key"))
}

// repeater sends each script twice, as a client does when a reply is lost.
type repeater struct{ *redis.Client }

func (r repeater) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	r.Client.EvalSha(ctx, sha, keys, args...)
	return r.Client.EvalSha(ctx, sha, keys, args...)
}

func TestEachCommandMayBeRepeated(t *testing.T) {
	client := redisserver.Start(t).Client()
	storetest.Run(t, func() share.Store { return open(t, &repeater{client}) })
}
