package oidcprovider_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop/redisserver"
)

// A scene is a fleet with hour-long tokens, and one more process that is in
// the middle of a refresh.
type scene struct {
	issuer       provider
	rest, holder *fleet
	resume       func() // lets the reply through to the holder
}

// stall sets a scene. The holder's request is held up on its way to the issuer
// or, if rotate is set, on its way back.
func stall(t *testing.T, store string, rotate bool) scene {
	t.Helper()
	issuer := startProvider(t, time.Hour)
	env := []string{store, "WORKER_ISSUER=" + issuer.url, "WORKER_REFRESH_TOKEN=" + issuer.call("login")}
	rest := startFleet(t, 3, env)
	rest.awaitRequests()

	target, err := url.Parse(issuer.url)
	require.NoError(t, err)
	arrived, resumed := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() {
		close(arrived)
		<-resumed
	})
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(*http.Response) error { hold(); return nil }
	var handler http.Handler = proxy
	if !rotate {
		handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hold() })
	}
	relay, resume := httptest.NewServer(handler), sync.OnceFunc(func() { close(resumed) })
	t.Cleanup(relay.Close)
	t.Cleanup(resume)

	// No access token is stored for this URL, so the holder refreshes at once.
	holder := startFleet(t, 1, append(env, "WORKER_TOKEN_URL="+relay.URL+"/token"))
	select {
	case <-arrived:
	case <-time.After(time.Minute):
		require.FailNow(t, "the holder began no refresh")
	}
	return scene{issuer, rest, holder, resume}
}

func onEachStore(t *testing.T, test func(t *testing.T, store string)) {
	t.Run("dir", func(t *testing.T) {
		t.Parallel()
		test(t, "WORKER_DIR="+t.TempDir())
	})
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		test(t, "WORKER_REDIS="+redisserver.Start(t).Addr)
	})
}

// newcomer starts a process for which no access token is stored.
func (s scene) newcomer(t *testing.T, store string) *fleet {
	return startFleet(t, 1, []string{store, "WORKER_ISSUER=" + s.issuer.url, "WORKER_TOKEN_URL=" + s.issuer.url + "/token?newcomer"})
}

func TestAHolderKilledBeforeTheRotationCostsNothing(t *testing.T) {
	t.Parallel()
	onEachStore(t, func(t *testing.T, store string) {
		s := stall(t, store, false)
		s.holder.workers[0].Kill()
		s.newcomer(t, store).awaitRequests()
		s.rest.awaitRequests()
		assert.Equal(t, counts{Rotations: 2}, s.issuer.counts())
	})
}

func TestAHolderKilledAfterTheRotationCostsTheLoginAndSaysSo(t *testing.T) {
	t.Parallel()
	onEachStore(t, func(t *testing.T, store string) {
		s := stall(t, store, true)
		s.holder.workers[0].Kill()
		s.rest.awaitRequests()
		require.Equal(t, counts{Rotations: 2}, s.issuer.counts(), "those with an access token work on")
		assert.Regexp(t, `^expired: .*invalid_grant.*; run "fleet login"$`, s.newcomer(t, store).ends()[0])
	})
}

func TestRedisKilledBetweenTheRotationAndTheSaveCostsNothing(t *testing.T) {
	t.Parallel()
	redis := redisserver.Start(t)
	store := "WORKER_REDIS=" + redis.Addr
	s := stall(t, store, true)
	redis.Kill()
	s.resume()
	s.holder.awaitRequests() // with the token that it could not save
	require.Contains(t, s.holder.workers[0].Output(), "could not save the refresh")

	newcomer := s.newcomer(t, store)
	redis.Restart()
	newcomer.awaitRequests()
	s.rest.awaitRequests()
	assert.Equal(t, counts{Rotations: 3}, s.issuer.counts())
}
