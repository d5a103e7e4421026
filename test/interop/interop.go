// Package interop runs real programs for the tests in the folders below it.
//
// A test whose program is missing is skipped, unless the CI variable is set,
// in which case it fails. Each program gets a scratch HOME and an environment
// that keeps it on loopback.
package interop

import (
	"bytes"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// loopback switches off the defaults that would contact a metadata address, a
// telemetry host or an update server.
var loopback = []string{
	"AWS_EC2_METADATA_DISABLED=true",
	"AZURE_CORE_COLLECT_TELEMETRY=0",
	"AZURE_CORE_ERROR_RECOMMENDATION=off",
	"AZURE_CORE_SURVEY_MESSAGE=no",
	"AZURE_EXTENSION_USE_DYNAMIC_INSTALL=no",
	"CHECKPOINT_DISABLE=1",
	"GCE_METADATA_HOST=127.0.0.1:1",
	"GCE_METADATA_IP=127.0.0.1:1",
	"GCE_METADATA_ROOT=127.0.0.1:1",
	"MINIO_BROWSER=off",
	"MINIO_CALLHOME_ENABLE=off",
	"MINIO_UPDATE=off",
}

// Program returns the path of the named program.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	if testing.Short() {
		tb.Skipf("-short leaves out the real %s", name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name)
	}
	return path
}

// Missing ends a test that needs something which is not installed.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("%s is not installed; see .ci/install", what)
	}
	tb.Skipf("%s is not installed", what)
}

// Env returns a clean environment with a new scratch HOME. Entries in extra
// override earlier ones. Its proxy refuses each request that is meant for a
// host beyond loopback, and fails the test.
func Env(tb testing.TB, extra ...string) []string {
	tb.Helper()
	fence := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		tb.Errorf("a program tried to reach %s, which is beyond loopback", req.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	tb.Cleanup(fence.Close)
	return slices.Concat(loopback, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + tb.TempDir(), "LANG=C.UTF-8",
		"HTTP_PROXY=" + fence.URL, "HTTPS_PROXY=" + fence.URL, "NO_PROXY=127.0.0.1,localhost",
	}, extra)
}

// Build compiles the main package in dir and returns the path of the program,
// which is given the name.
func Build(tb testing.TB, dir, name string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	out, err := exec.CommandContext(tb.Context(), "go", "build", "-C", dir, "-o", path, ".").CombinedOutput()
	require.NoError(tb, err, "%s", out)
	return path
}

// FreeAddr returns a loopback address that was free a moment ago.
func FreeAddr(tb testing.TB) string {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	require.NoError(tb, listener.Close())
	return listener.Addr().String()
}

// A Process is a program running in the background.
type Process struct {
	cmd  *exec.Cmd
	stop sync.Once

	mu     sync.Mutex
	output bytes.Buffer
}

// Start starts cmd and kills it when the test ends. If the test has failed by
// then, the program's output is logged.
func Start(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{cmd: cmd}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p, p, time.Second
	require.NoError(tb, cmd.Start())
	tb.Cleanup(func() {
		p.Kill()
		if tb.Failed() {
			tb.Logf("%s printed:\n%s", filepath.Base(cmd.Path), p.Output())
		}
	})
	return p
}

// Write collects the program's output.
func (p *Process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(b)
}

// Output returns what the program has printed so far.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Kill ends the program and waits for it.
func (p *Process) Kill() {
	p.stop.Do(func() {
		_ = p.cmd.Process.Kill() // it may have ended by itself
		_ = p.cmd.Wait()
	})
}

// WaitListening waits until addr accepts connections.
func WaitListening(tb testing.TB, addr string) {
	tb.Helper()
	require.Eventually(tb, func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	}, time.Minute, 20*time.Millisecond, "nothing listens on %s", addr)
}
