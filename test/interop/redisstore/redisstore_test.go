package redisstore_test

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/storetest"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/redisserver"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
	"github.com/credfresh/credfresh/tokensource/share/redisstore"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// The names in Redis of the key "key".
const lockName, valueName = "credfresh:{key}:lock", "credfresh:{key}:value"

const marker = "plantedsecret"

var secret = []byte("an example key of thirty-two b..")

func open(t *testing.T, client redis.Scripter, opts ...redisstore.Option) share.Store {
	t.Helper()
	store, err := redisstore.New(client, secret, opts...)
	require.NoError(t, err)
	return store
}

func TestRedisConforms(t *testing.T) {
	t.Parallel()
	server := redisserver.Start(t)
	storetest.Run(t, func() share.Store { return open(t, server.Client()) })
}

// One node is enough for Redis to refuse a script whose keys span two slots.
func TestRedisClusterConforms(t *testing.T) {
	t.Parallel()
	_, busPort, err := net.SplitHostPort(interop.FreeAddr(t))
	require.NoError(t, err)
	server := redisserver.Start(t, "--cluster-enabled", "yes", "--cluster-port", busPort, "--cluster-announce-ip", "127.0.0.1")
	admin := server.Client()
	require.NoError(t, admin.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	require.Eventually(t, func() bool {
		return strings.Contains(admin.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
	}, time.Minute, 20*time.Millisecond)

	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{server.Addr}})
	defer client.Close()
	storetest.Run(t, func() share.Store { return open(t, client) })
}

func TestNewRefusesBadSettings(t *testing.T) {
	client := &redis.Client{} // New does no I/O
	_, err := redisstore.New(client, []byte(marker))
	assert.EqualError(t, err, "redisstore: the encryption key must be 32 random bytes, not 13; if it is in hex or base64, decode it first")
	_, err = redisstore.New(nil, secret)
	assert.ErrorContains(t, err, "the client is nil")
	_, err = redisstore.New(client, secret, redisstore.WithLease(10))
	assert.ErrorContains(t, err, "at least 100ms, not 10ns")
}

// The file in testdata/v1 is never rewritten: every later release must open it.
func TestFormatOneOpensAndIsWhatIsWritten(t *testing.T) {
	golden, err := os.ReadFile("testdata/v1/sealed.bin")
	require.NoError(t, err)
	client := redisserver.Start(t).Client()
	store, name := open(t, client), "credfresh:{Billing+API%2Fread}:value"
	require.NoError(t, client.Set(t.Context(), name, golden, 0).Err())
	assert.Equal(t, "example value", storetest.Get(t, store, "Billing API/read"))

	storetest.Set(t, store, "Billing API/read", "another value")
	written := client.Get(t.Context(), name).Val()
	assert.Len(t, written, len(golden))
	assert.Equal(t, string(golden[:18]), written[:18], "the header")
}

func TestValuesAreEncryptedAndBoundToTheirName(t *testing.T) {
	client := redisserver.Start(t).Client()
	store := open(t, client)
	storetest.Set(t, store, "key", marker)
	assert.Equal(t, []string{valueName}, client.Keys(t.Context(), "*").Val())
	assert.NotContains(t, client.Get(t.Context(), valueName).Val(), marker)

	require.NoError(t, client.Copy(t.Context(), valueName, "credfresh:{other}:value", 0, false).Err())
	assert.Equal(t, "(damaged)", storetest.Get(t, store, "other"))
}

func TestADamagedValueIsKeptUntilItsReaderReplacesIt(t *testing.T) {
	client := redisserver.Start(t).Client()
	store := open(t, client)
	storetest.Set(t, store, "key", marker)
	sealed := client.Get(t.Context(), valueName).Val()

	for _, value := range []string{marker, sealed[:9], sealed[:12], sealed[:20], sealed[:len(sealed)-1], sealed + "x"} {
		require.NoError(t, client.Set(t.Context(), valueName, value, 0).Err())
		assert.Equal(t, "(damaged)", storetest.Get(t, store, "key"))
		assert.Equal(t, value, client.Get(t.Context(), valueName).Val())

		issuer := tokentest.NewIssuer(tokentest.Script{})
		for range 2 {
			_, err := share.Source(issuer, store, "key").Token(t.Context())
			require.NoError(t, err)
		}
		assert.Len(t, issuer.Fetches(), 1)
	}
}

func TestWhatThisProgramCannotReadIsLeftAlone(t *testing.T) {
	client := redisserver.Start(t).Client()
	other, err := redisstore.New(client, bytes.Repeat([]byte{1}, 32))
	require.NoError(t, err)
	storetest.Set(t, other, "key", marker)

	for _, tc := range []struct {
		value, message string
		fatal          bool
	}{
		{client.Get(t.Context(), valueName).Val(), "written under another encryption key", true},
		{"credfresh\x02" + marker, "stored in format 2 and this program reads format 1", true},
		{strings.Repeat(marker, 1<<17), "the value is larger than the limit of 1 MiB", false},
	} {
		require.NoError(t, client.Set(t.Context(), valueName, tc.value, 0).Err())
		err := open(t, client).Update(t.Context(), "key", storetest.To("new"))
		require.ErrorContains(t, err, tc.message)
		assert.ErrorContains(t, err, valueName)
		assert.NotContains(t, fmt.Sprintf("%+v", err), marker)
		assert.Equal(t, tc.fatal, tokensource.IsFatal(err))
		assert.Equal(t, tc.value, client.Get(t.Context(), valueName).Val())
	}

	storetest.Set(t, open(t, client), "key", "")
	assert.Zero(t, client.Exists(t.Context(), valueName).Val(), "a value that is too large can be deleted")
}

func TestAFrozenRedisCostsNoToken(t *testing.T) {
	t.Parallel()
	server := redisserver.Start(t)
	client := redis.NewClient(&redis.Options{Addr: server.Addr, ReadTimeout: time.Hour})
	defer client.Close()
	store := open(t, client)
	storetest.Set(t, store, "another", "value")
	require.NoError(t, server.Client().ClientPause(t.Context(), time.Hour).Err())

	for _, store := range []share.Store{store, struct{ share.Store }{store}} {
		r := tokensource.New(share.Source(tokentest.NewIssuer(tokentest.Script{}), store, "key"), tokensource.WithFetchTimeout(3*time.Second))
		_, err := r.Token(t.Context())
		assert.NoError(t, err)
		assert.NoError(t, r.Close())
	}
}

func TestAFullOrAbsentRedisCostsNoToken(t *testing.T) {
	t.Parallel()
	server := redisserver.Start(t, "--maxmemory", "1")
	store, issuer := open(t, server.Client()), tokentest.NewIssuer(tokentest.Script{})
	check := func(message string) {
		require.ErrorContains(t, store.Update(t.Context(), "key", storetest.To("value")), message)
		_, err := share.Source(issuer, store, "key").Token(t.Context())
		assert.NoError(t, err)
	}
	check("OOM")
	server.Kill()
	check("refused")
}
