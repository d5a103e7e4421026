//go:build unix

package cli_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/tokensource"
)

func raw(stdout []byte) (tokensource.Token[string], error) {
	return tokensource.Token[string]{Value: string(stdout)}, nil
}

// replace puts a file with the given content in place of one of this
// process's standard streams, and returns its path.
func replace(t *testing.T, stream **os.File, content string) string {
	t.Helper()
	file, err := os.OpenFile(writeFile(t, "stream", content, 0o600), os.O_RDWR, 0)
	require.NoError(t, err)
	original := *stream
	*stream = file
	t.Cleanup(func() {
		*stream = original
		assert.NoError(t, file.Close())
	})
	return file.Name()
}

func TestArgumentsReachTheCommandAsTheyAre(t *testing.T) {
	args := []string{"%s\n", "Team A (dev)", "$HOME; `id` & *", "", `"'`}
	source := cli.Parsed(cli.Program{Path: "printf", Args: args}, raw)
	want := strings.Join(args[1:], "\n") + "\n"
	args[1] = "changed later"
	assert.Equal(t, want, fetch(t, source).Value)
}

func TestEnvIsAddedToTheProcessEnvironment(t *testing.T) {
	t.Setenv("KEPT", "a")
	t.Setenv("REPLACED", "b")
	assert.Equal(t, "a c\n", fetch(t, cli.Parsed(sh("echo $KEPT $REPLACED", "REPLACED=c"), raw)).Value)
}

func TestStderrIsNotOutput(t *testing.T) {
	assert.Equal(t, secret, fetch(t, sh(`echo '{"token":"no"} invalid_grant' >&2; echo `+secret).Source()).Value)
}

func TestTheCauseSurvivesALongProgressBar(t *testing.T) {
	_, err := sh(`yes 10% | head -n 50000 | tr '\n' '\r' >&2; echo not logged in >&2; exit 1`).Source().Token(t.Context())
	assert.ErrorIs(t, err, tokensource.ErrExpiredToken)
	assert.ErrorContains(t, err, "not logged in")
}

func TestOnlyAnInteractiveCommandMayPrompt(t *testing.T) {
	replace(t, &os.Stdin, "123456\n")
	shown := replace(t, &os.Stderr, "")
	program := sh(`printf 'code:' >&2; read code || exit 1; echo token-$code`)

	_, err := program.Source().Token(t.Context())
	requireFailure(t, err, "transient", "code:")
	assert.Empty(t, readFile(t, shown))

	program.Interactive = true
	assert.Equal(t, "token-123456", fetch(t, program.Source()).Value)
	assert.Equal(t, "code:", readFile(t, shown))
}

func TestTimeoutIsTransientAndShowsThePrompt(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := sh(`printf 'code:' >&2; sleep 60`).Source().Token(ctx)
	requireFailure(t, err, "transient", `having said "code:"`)
	assert.ErrorContains(t, err, "did not finish in")
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestCancellingKillsTheWholeGroup(t *testing.T) {
	// The pipe reaches its end only when the grandchild that holds it has died.
	fifo := filepath.Join(t.TempDir(), "fifo")
	require.NoError(t, exec.CommandContext(t.Context(), "mkfifo", fifo).Run())
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		_, err := sh(`(trap '' TERM HUP; exec sleep 60 >"$FIFO") & wait`, "FIFO="+fifo).Source().Token(ctx)
		done <- err
	}()
	held, err := os.Open(fifo)
	require.NoError(t, err)
	defer held.Close()

	began := time.Now()
	cancel()
	require.ErrorIs(t, <-done, context.Canceled)
	_, err = io.ReadAll(held)
	require.NoError(t, err)
	assert.Less(t, time.Since(began), 30*time.Second)
}

func TestGrandchildHoldingThePipeIsNeitherAwaitedNorKilled(t *testing.T) {
	began := time.Now()
	pid, err := strconv.Atoi(fetch(t, cli.Parsed(sh(`sleep 60 & printf $!`), raw)).Value)
	require.NoError(t, err)
	assert.Less(t, time.Since(began), 30*time.Second)
	assert.NoError(t, syscall.Kill(pid, syscall.SIGKILL), "an agent that a helper starts lives on")
}

func TestOutputThatIsStillToComeIsTransient(t *testing.T) {
	pidFile := writeFile(t, "pid", "", 0o600)
	_, err := sh(`sleep 60 & printf $! >"$PID_FILE"`, "PID_FILE="+pidFile).Source().Token(t.Context())
	pid, pidErr := strconv.Atoi(readFile(t, pidFile))
	require.NoError(t, pidErr)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	requireFailure(t, err, "transient", "none of its output arrived")
}

func TestOutputIsLimitedToOneMiB(t *testing.T) {
	assert.Len(t, fetch(t, cli.Parsed(sh("yes | head -c 1048576"), raw)).Value, 1<<20)
	for _, script := range []string{"yes | head -c 1048577", "trap '' PIPE; yes; sleep 600"} {
		_, err := sh(script).Source().Token(t.Context())
		requireFailure(t, err, "permanent", "more than 1 MiB")
	}
}

func TestEndedContextStartsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := sh("echo " + secret).Source().Token(ctx)
	requireFailure(t, err, "transient", "was not started")
}

func TestRenewerStartsOneProcessForManyCalls(t *testing.T) {
	az := newFakeTool(t, "az")
	az.prints(readFile(t, "testdata/tokens/az.json"))
	renewer := tokensource.New(cli.Azure(cli.AzureOptions{}))
	defer renewer.Close()
	for range 1000 {
		fetch(t, renewer)
	}
	assert.Len(t, az.calls(), 1)
	assert.Equal(t, "azure cli", renewer.Status().Name)
}
