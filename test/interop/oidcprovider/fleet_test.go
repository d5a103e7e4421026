package oidcprovider_test

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/redisserver"
)

func TestEightProcessesShareOneRotatingLogin(t *testing.T) {
	t.Run("dir", func(t *testing.T) {
		t.Parallel()
		shareOneLogin(t, "WORKER_DIR="+t.TempDir(), func() {})
	})
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		redis := redisserver.Start(t)
		shareOneLogin(t, "WORKER_REDIS="+redis.Addr, redis.Restart)
	})
}

func shareOneLogin(t *testing.T, store string, restartStore func()) {
	const (
		lifetime    = 4 * time.Second
		scheduled   = 3 // rotations in each run of the fleet that the clock causes
		revocations = 8 // and that a refused access token causes
	)
	issuer := startProvider(t, lifetime)
	env := []string{store, "WORKER_ISSUER=" + issuer.url, "WORKER_REFRESH_TOKEN=" + issuer.call("login")}
	began, served := time.Now(), 0

	run := func() *fleet {
		f := startFleet(t, 8, env)
		f.awaitRequests()
		want := issuer.counts().Rotations + scheduled
		f.await("renewals", func() bool { return issuer.counts().Rotations >= want })
		for range revocations {
			f.awaitRequests()
			issuer.call("revoke-access-tokens")
		}
		f.awaitRequests()
		return f
	}

	first := run()
	for _, end := range first.stop() {
		require.Equal(t, "stopped", end)
	}
	restartStore()
	second := run()

	got := issuer.counts()
	assert.GreaterOrEqual(t, got.Rotations, 20)
	assert.LessOrEqual(t, got.Rotations, 2+2*revocations+int(time.Since(began)/(lifetime/2)), "one refresh serves all")

	issuer.call("revoke-grants")
	for _, end := range second.ends() {
		assert.Regexp(t, `^expired: .*invalid_grant.*; run "fleet login"$`, end)
	}
	assert.Zero(t, issuer.counts().Reuses)

	for _, w := range append(first.workers, second.workers...) {
		served += w.served()
	}
	t.Logf("%d requests, %d rotations", served, got.Rotations)
}

type fleet struct {
	t       *testing.T
	workers []worker
}

type worker struct {
	*interop.Process
	stdin io.Closer
}

func (w worker) served() int { return strings.Count(w.Output(), "served\n") }

// end returns why the worker ended, if it has.
func (w worker) end() (string, bool) {
	_, rest, _ := strings.Cut(w.Output(), "ended: ")
	why, _, ended := strings.Cut(rest, "\n")
	return why, ended
}

func startFleet(t *testing.T, size int, env []string) *fleet {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	f := &fleet{t: t}
	for range size {
		cmd := exec.Command(self)
		cmd.Env = interop.Env(t, env...)
		stdin, err := cmd.StdinPipe()
		require.NoError(t, err)
		f.workers = append(f.workers, worker{interop.Start(t, cmd), stdin})
	}
	return f
}

// await waits for done. A worker ends at its first failed request, and that
// fails the test.
func (f *fleet) await(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		require.True(f.t, time.Now().Before(deadline), "timed out waiting for %s", what)
		for _, w := range f.workers {
			why, ended := w.end()
			require.False(f.t, ended, why)
		}
	}
}

// awaitRequests waits until each worker has begun and finished a new request.
func (f *fleet) awaitRequests() {
	f.t.Helper()
	want := make([]int, len(f.workers))
	for i, w := range f.workers {
		want[i] = w.served() + 2
	}
	for i, w := range f.workers {
		f.await("requests", func() bool { return w.served() >= want[i] })
	}
}

func (f *fleet) stop() []string {
	f.t.Helper()
	for _, w := range f.workers {
		require.NoError(f.t, w.stdin.Close())
	}
	return f.ends()
}

// ends waits for every worker to end, and returns their reasons.
func (f *fleet) ends() (reasons []string) {
	f.t.Helper()
	for _, w := range f.workers {
		require.Eventually(f.t, func() bool { _, ended := w.end(); return ended }, time.Minute, 20*time.Millisecond)
		why, _ := w.end()
		reasons = append(reasons, why)
		assert.NotContains(f.t, w.Output(), "DATA RACE")
	}
	return reasons
}
