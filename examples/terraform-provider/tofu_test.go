package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

const configuration = `
terraform {
  required_providers {
    example = { source = "example.test/credfresh/example" }
  }
  backend "http" {
    address        = %[1]q
    lock_address   = %[1]q
    unlock_address = %[1]q
    retry_max      = 0
  }
}

provider "example" {
  %[2]s
}

resource "example_database" "slow" {
  name = "slow"
}
`

// install builds the provider and returns a CLI configuration file under which
// OpenTofu finds it, and asks no registry.
func install(t *testing.T) string {
	interop.Program(t, "tofu")
	mirror := t.TempDir()
	dir := filepath.Join(mirror, "example.test/credfresh/example/0.0.1", runtime.GOOS+"_"+runtime.GOARCH)
	require.NoError(t, os.MkdirAll(dir, 0o700))
	require.NoError(t, os.Rename(interop.Build(t, ".", "provider"), filepath.Join(dir, "terraform-provider-example")))
	return write(t, "tofurc", fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", mirror))
}

// write makes a file in a new folder and returns its path.
func write(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// A workspace is an initialised OpenTofu folder with one database to create.
type workspace struct {
	dir     string
	env     []string
	backend *backend
}

func newWorkspace(t *testing.T, tofurc, providerBlock string, env []string) *workspace {
	w := &workspace{env: env, backend: &backend{}}
	server := httptest.NewServer(w.backend)
	t.Cleanup(server.Close)
	w.dir = filepath.Dir(write(t, "main.tf", fmt.Sprintf(configuration, server.URL, providerBlock)))
	w.env = append(w.env, "TF_CLI_CONFIG_FILE="+tofurc, "TF_CLI_ARGS=-no-color", "TF_INPUT=0",
		"TF_LOG_PROVIDER=DEBUG", "TF_LOG_PATH="+filepath.Join(w.dir, "log"))
	out, code := w.run(t, "init")
	require.Zero(t, code, out)
	return w
}

// run returns OpenTofu's output, with its line wrapping undone, and its exit
// code, which is negative if it had to be killed.
func (w *workspace) run(t *testing.T, args ...string) (string, int) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "tofu", args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.dir, w.env, time.Second
	out, err := cmd.CombinedOutput()
	require.NotNil(t, cmd.ProcessState, "%v", err)
	t.Logf("tofu %s\n%s", strings.Join(args, " "), out)
	return strings.Join(strings.Fields(string(out)), " "), cmd.ProcessState.ExitCode()
}

func (w *workspace) log(t *testing.T) string {
	log, err := os.ReadFile(filepath.Join(w.dir, "log"))
	require.NoError(t, err)
	return string(log)
}

// A backend holds OpenTofu's state and lock. Like a bucket on the same login,
// it can be made to refuse everything as the last token runs out.
type backend struct {
	mu       sync.Mutex
	state    []byte
	locked   bool
	closesAt time.Time // zero for never
}

func (b *backend) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case !b.closesAt.IsZero() && time.Now().After(b.closesAt):
		w.WriteHeader(http.StatusUnauthorized)
	case req.Method == "LOCK" && b.locked:
		w.WriteHeader(http.StatusLocked)
	case req.Method == "LOCK" || req.Method == "UNLOCK":
		b.locked = req.Method == "LOCK"
	case req.Method == http.MethodPost:
		b.state, _ = io.ReadAll(req.Body) // a short state fails the test later
	case b.state == nil:
		w.WriteHeader(http.StatusNotFound)
	default:
		_, _ = w.Write(b.state)
	}
}

func (b *backend) closeAt(t time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closesAt = t
}

func (b *backend) contents() (state string, locked bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.state), b.locked
}
