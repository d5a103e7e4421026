//go:build unix

package command_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/credfresh/credfresh/test/interop"
)

// tokenLife leaves a busy machine over a second to use a token that is due for renewal.
const tokenLife = 4 * time.Second

// A tokenIssuer is a fake login for the type command. Its tokens hold a colon and a quote.
type tokenIssuer struct {
	settings string // of a credential that uses it

	mu     sync.Mutex
	expiry map[string]time.Time
	ended  bool
}

func newTokenIssuer(t *testing.T, life time.Duration) *tokenIssuer {
	i := &tokenIssuer{expiry: map[string]time.Time{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		i.mu.Lock()
		defer i.mu.Unlock()
		if i.ended {
			http.Error(w, "error: the refresh token has been revoked", http.StatusBadRequest)
			return
		}
		token := `hush:"` + rand.Text()
		i.expiry[token] = time.Now().Add(life)
		fmt.Fprintf(w, `{"access_token":%q,"expires_at":%q}`, token, i.expiry[token].Format(time.RFC3339Nano))
	}))
	t.Cleanup(server.Close)
	script := `reply=$("$0" -s --fail-with-body "$1") && printf %s "$reply" || { echo "$reply" >&2; exit 1; }`
	i.settings = fmt.Sprintf("type = 'command'\ncommand = ['sh', '-c', '%s', %q, %q]\nlogin = 'corp login'\n", script, interop.Program(t, "curl"), server.URL)
	return i
}

func (i *tokenIssuer) accepts(token string) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return time.Now().Before(i.expiry[token])
}

func (i *tokenIssuer) revoke(endLogin bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.expiry)
	i.ended = endLogin
}

// under starts exec or serve for the credential "it" in config.toml, and returns a shell
// with the environment that a program then has. end stops the run, and returns what it said.
func (s *shell) under(subcommand string, flags ...string) (inside *shell, end func() string) {
	args := append([]string{credfresh(s.tb), subcommand, "it", "--config", s.path("config.toml")}, flags...)
	if subcommand == "exec" {
		run := s.start(append(args, "--", "sh", "-c", `env >program.env; echo started; until [ -e finished ]; do sleep 0.1; done`)...)
		run.await("started")
		return &shell{s.tb, s.dir, strings.Split(strings.TrimSpace(s.read("program.env")), "\n")}, func() string {
			s.write("finished", "")
			return run.finish(0)
		}
	}
	run := s.start(args...)
	run.await("CREDFRESH_SECRET=") // the lines come in one write
	lines := slices.DeleteFunc(strings.Split(run.output(), "\n"), func(line string) bool { return !strings.Contains(line, "=") })
	return s.with(lines...), func() string {
		_ = run.cmd.Process.Signal(syscall.SIGTERM) // finish says if it had ended
		return run.finish(0)
	}
}
