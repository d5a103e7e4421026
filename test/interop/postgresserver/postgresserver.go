// Package postgresserver runs a real PostgreSQL for a test.
package postgresserver

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

// Admin is the superuser, who needs no password.
const Admin = "postgres"

// A Server is a PostgreSQL on loopback, without TLS, that lasts until the end
// of the test.
type Server struct {
	Addr string

	tb testing.TB
}

// Start starts a Server that checks the passwords of its roles itself. It
// refuses a wrong one, or one past its VALID UNTIL, with SQLSTATE 28P01.
func Start(tb testing.TB) *Server {
	tb.Helper()
	return start(tb, "scram-sha-256")
}

// StartWithCheck starts a Server that takes passwords as clear text and lets
// accept judge them, as RDS and Azure do with tokens. It refuses with SQLSTATE
// 28000. The role must still exist.
func StartWithCheck(tb testing.TB, accept func(user, password string) bool) *Server {
	tb.Helper()
	// PAM would need a file in /etc, and passes too few bytes for an RDS token.
	return start(tb, fmt.Sprintf("ldap ldapserver=127.0.0.1 ldapport=%d ldapprefix=%q", serveLDAP(tb, accept), namePrefix))
}

func start(tb testing.TB, method string) *Server {
	tb.Helper()
	dir, env := filepath.Join(tb.TempDir(), "data"), interop.Env(tb)
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(interop.Program(tb, name), append(args, "-D", dir)...)
		cmd.Env, cmd.SysProcAttr = env, notRoot()
		return cmd
	}
	out, err := command("initdb", "--username", Admin, "--no-sync", "--no-locale", "--encoding", "UTF8").CombinedOutput()
	require.NoError(tb, err, "%s", out)
	rules := "host all " + Admin + " 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 " + method + "\n"
	require.NoError(tb, os.WriteFile(filepath.Join(dir, "pg_hba.conf"), []byte(rules), 0o600))

	s := &Server{Addr: interop.FreeAddr(tb), tb: tb}
	host, port, err := net.SplitHostPort(s.Addr)
	require.NoError(tb, err)
	cmd := command("postgres", "-h", host, "-p", port, "-c", "unix_socket_directories=", "-c", "fsync=off", "-c", "shared_buffers=16MB")
	process := interop.Start(tb, cmd)
	await := func(line string) {
		require.Eventually(tb, func() bool { return strings.Contains(process.Output(), line) },
			time.Minute, 10*time.Millisecond, "postgres did not say %q", line)
	}
	await("ready to accept connections")
	tb.Cleanup(func() { // a server that is killed leaves its shared memory behind
		require.NoError(tb, cmd.Process.Signal(os.Interrupt))
		await("database system is shut down")
	})
	return s
}

// URL returns the connection string for user, with no password.
func (s *Server) URL(user string) string {
	return (&url.URL{Scheme: "postgres", User: url.User(user), Host: s.Addr, Path: "/postgres", RawQuery: "sslmode=disable"}).String()
}

// Exec runs statements as [Admin].
func (s *Server) Exec(statements string) {
	s.tb.Helper()
	conn, err := pgx.Connect(s.tb.Context(), s.URL(Admin))
	require.NoError(s.tb, err)
	defer conn.Close(context.Background())
	_, err = conn.Exec(s.tb.Context(), statements)
	require.NoError(s.tb, err)
}
