//go:build unix

package command_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "credfresh-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// build compiles the command, once for all tests.
var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binDir, "credfresh")
	if out, err := exec.Command("go", "build", "-o", path, "github.com/credfresh/credfresh/cli/credfresh").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, nil
})

func credfresh(tb testing.TB) string {
	path, err := build()
	require.NoError(tb, err)
	return path
}

// A shell is a scratch folder and an environment in which to run programs.
type shell struct {
	tb  testing.TB
	dir string
	env []string
}

func newShell(tb testing.TB, env ...string) *shell {
	return &shell{tb, tb.TempDir(), interop.Env(tb, env...)}
}

// with returns a shell in the same folder that has further variables.
func (s *shell) with(env ...string) *shell {
	return &shell{s.tb, s.dir, slices.Concat(s.env, env)}
}

func (s *shell) path(name string) string { return filepath.Join(s.dir, name) }

func (s *shell) write(name, content string) string {
	require.NoError(s.tb, os.WriteFile(s.path(name), []byte(content), 0o600))
	return s.path(name)
}

// A job is a running program whose output goes to a file.
type job struct {
	tb  testing.TB
	cmd *exec.Cmd
	log string
}

func (s *shell) start(args ...string) *job { return s.startWith(nil, args) }

// startOnTerminal starts a program whose input and signals come from keyboard.
func (s *shell) startOnTerminal(args ...string) (j *job, keyboard io.Writer) {
	master, tty, err := pty.Open()
	require.NoError(s.tb, err)
	defer tty.Close()
	s.tb.Cleanup(func() { master.Close() })
	return s.startWith(tty, args), master
}

func (s *shell) startWith(tty *os.File, args []string) *job {
	log, err := os.CreateTemp(s.tb.TempDir(), "log")
	require.NoError(s.tb, err)
	defer log.Close()
	ctx, cancel := context.WithTimeout(s.tb.Context(), 4*time.Minute)
	s.tb.Cleanup(cancel)

	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, s.env, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if tty != nil {
		cmd.Stdin, cmd.SysProcAttr.Setctty = tty, true
	}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	require.NoError(s.tb, cmd.Start())
	return &job{s.tb, cmd, log.Name()}
}

// run runs a program, which must succeed, and returns its output.
func (s *shell) run(args ...string) string { return s.start(args...).finish(0) }

func (j *job) output() string {
	text, _ := os.ReadFile(j.log) // the test fails on what is missing
	return string(text)
}

func (j *job) await(text string) {
	j.tb.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !strings.Contains(j.output(), text); time.Sleep(20 * time.Millisecond) {
		require.True(j.tb, time.Now().Before(deadline), "no %q in:\n%s", text, j.output())
	}
}

// finish waits for the program to end with code, and returns its output.
func (j *job) finish(code int) string {
	j.tb.Helper()
	_ = j.cmd.Wait() // the exit code says it all
	require.Equal(j.tb, code, j.cmd.ProcessState.ExitCode(), j.output())
	return j.output()
}

// renewals counts the tokens that a run with --verbose reported.
func renewals(output string) int { return strings.Count(output, "got a new token") }
