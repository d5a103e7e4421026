// Package redisserver runs a real redis-server for a test.
package redisserver

import (
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

// A Server is a Redis on loopback that lasts until the end of the test.
type Server struct {
	Addr string

	tb      testing.TB
	args    []string
	process *interop.Process
}

// Start starts a Server that has written each change to disk before it
// answers. Further arguments override that, such as "--appendonly", "no".
func Start(tb testing.TB, args ...string) *Server {
	tb.Helper()
	s := &Server{Addr: interop.FreeAddr(tb), tb: tb}
	host, port, err := net.SplitHostPort(s.Addr)
	require.NoError(tb, err)
	s.args = append([]string{
		"--bind", host, "--port", port, "--dir", tb.TempDir(),
		// The tests kill the process and not the machine, so nothing needs syncing.
		"--save", "", "--appendonly", "yes", "--appendfsync", "no",
	}, args...)
	s.Restart()
	return s
}

// Kill ends the server without warning, as a crash would.
func (s *Server) Kill() { s.process.Kill() }

// Restart kills the server if it is running, starts it again with the same
// address and files, and waits until it has loaded them.
func (s *Server) Restart() {
	s.tb.Helper()
	if s.process != nil {
		s.Kill()
	}
	cmd := exec.Command(interop.Program(s.tb, "redis-server"), s.args...)
	cmd.Env = interop.Env(s.tb)
	s.process = interop.Start(s.tb, cmd)
	require.Eventually(s.tb, func() bool {
		return strings.Contains(s.process.Output(), "Ready to accept connections")
	}, time.Minute, 10*time.Millisecond, "redis-server did not start")
}

// Client returns a new client, which is closed at the end of the test.
func (s *Server) Client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: s.Addr})
	s.tb.Cleanup(func() { _ = client.Close() })
	return client
}
