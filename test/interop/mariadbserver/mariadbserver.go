// Package mariadbserver runs a real MariaDB for a test.
package mariadbserver

import (
	"database/sql"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

// A Server is a MariaDB on loopback, without TLS, that lasts until the end of
// the test.
type Server struct {
	Addr  string
	Admin *sql.DB // logged in as root
}

// Start starts a Server.
func Start(tb testing.TB) *Server {
	tb.Helper()
	program, err := filepath.EvalSymlinks(interop.Program(tb, "mariadbd"))
	require.NoError(tb, err)
	base, dir := filepath.Dir(filepath.Dir(program)), tb.TempDir()
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{
			"--no-defaults", "--basedir", base, "--datadir", dir, "--skip-name-resolve", "--skip-innodb", "--default-storage-engine=Aria",
		}, args...)...)
		if cmd.Env, cmd.Dir = interop.Env(tb), dir; os.Geteuid() == 0 {
			cmd.Args = append(cmd.Args, "--user=root")
		}
		return cmd
	}

	// mariadb-install-db does no more that matters here, and needs the client package.
	tables, err := os.ReadFile(filepath.Join(base, "share", "mysql", "mysql_system_tables.sql"))
	require.NoError(tb, err)
	install := command("--bootstrap")
	install.Stdin = strings.NewReader("CREATE DATABASE mysql;\nUSE mysql;\n" + string(tables) +
		"\nINSERT INTO global_priv VALUES ('127.0.0.1', 'root', JSON_OBJECT('access', ~0));\n")
	out, err := install.CombinedOutput()
	require.NoError(tb, err, "%s", out)

	s := &Server{Addr: interop.FreeAddr(tb)}
	host, port, err := net.SplitHostPort(s.Addr)
	require.NoError(tb, err)
	process := interop.Start(tb, command("--bind-address", host, "--port", port, "--socket=socket"))
	require.Eventually(tb, func() bool { return strings.Contains(process.Output(), "ready for connections") },
		time.Minute, 10*time.Millisecond, "mariadbd did not start")

	connector, err := mysql.NewConnector(s.Config("root", ""))
	require.NoError(tb, err)
	s.Admin = sql.OpenDB(connector)
	tb.Cleanup(func() { _ = s.Admin.Close() })
	return s
}

// Config returns the settings for a login.
func (s *Server) Config(user, password string) *mysql.Config {
	cfg := mysql.NewConfig()
	cfg.Net, cfg.Addr, cfg.User, cfg.Passwd = "tcp", s.Addr, user, password
	return cfg
}
