//go:build unix

package aws_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

// onTerminal runs the calling test again in a process with a terminal, on which
// typed is waiting. It returns true in that process, and otherwise what the terminal showed.
func onTerminal(t *testing.T, typed string) (inside bool, shown string) {
	if os.Getenv("CREDFRESH_TEST_TERMINAL") != "" {
		return true, ""
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "CREDFRESH_TEST_TERMINAL=1")
	terminal, err := pty.Start(cmd)
	require.NoError(t, err)
	defer terminal.Close()
	_, err = terminal.WriteString(typed)
	require.NoError(t, err)
	text, _ := io.ReadAll(terminal) // which ends in an error on Linux
	require.NoError(t, cmd.Wait(), "%s", text)
	return false, string(text)
}

// countedProcess is [world.process], and returns a count of its runs.
func (w *world) countedProcess(script string) (runs func() int) {
	path := filepath.Join(w.home, "runs")
	w.process("echo >>'" + path + "'; " + script)
	return func() int {
		lines, err := os.ReadFile(path)
		require.NoError(w.t, err)
		return len(lines)
	}
}

func TestProcessMayPromptOnTheTerminal(t *testing.T) {
	if inside, shown := onTerminal(t, "123456\n"); !inside {
		assert.Contains(t, shown, "Token for dev?")
		assert.Contains(t, shown, "confirm ABCD-EFGH")
		return
	}
	w := newWorld(t)
	w.process(`echo 'confirm ABCD-EFGH' >&2; echo 'Token for dev?' >/dev/tty; read code </dev/tty; sleep 2; test "$code" = 123456 && ` + prints(reply(w.Issue(0))))
	cfg, renewer := w.start()
	require.NoError(t, w.call(cfg))
	assert.Greater(t, time.Until(renewer.Status().RenewAt), time.Hour, "undated keys are not asked for again in five minutes")
}

func TestProcessIsNotRunAgainAfterASilentPromptFails(t *testing.T) {
	if inside, _ := onTerminal(t, "654321\n"); !inside {
		return
	}
	w := newWorld(t)
	runs := w.countedProcess("read code </dev/tty; sleep 2; exit 1")
	cfg, _ := w.start()
	for range 3 {
		assert.True(t, tokensource.NeedsLogin(w.call(cfg)))
	}
	assert.Equal(t, 1, runs())
}

func TestProcessIsNotRunAgainAfterADeviceCodeGoesUnanswered(t *testing.T) {
	w := newWorld(t)
	runs := w.countedProcess("echo 'Open https://login.example/device and enter the code ABCD-EFGH' >&2; exec sleep 60")
	cfg, _ := w.start(tokensource.WithFetchTimeout(3 * time.Second))
	err := w.call(cfg)
	assert.True(t, tokensource.NeedsLogin(err), err)
	assert.Equal(t, 1, runs())
}

func TestFailedPromptIsLeftAloneForFiveMinutesAndOtherFailuresAreRetried(t *testing.T) {
	for said, prompted := range map[string]bool{"Enter MFA code: invalid": true, "wrong code": true, "status code 503": false} {
		virtually(t, func(t *testing.T, w *world) {
			runs := w.countedProcess("echo '" + said + "' >&2; exit 1")
			cfg, _ := w.start()
			for range 4 {
				require.Error(t, w.call(cfg))
				if !prompted {
					assert.Greater(t, runs(), 1)
					return
				}
				time.Sleep(time.Minute)
			}
			assert.Equal(t, 1, runs(), said)
			w.process(prints(reply(w.Issue(time.Hour))))
			time.Sleep(time.Minute + time.Second)
			require.NoError(t, w.call(cfg))
		})
	}
}

func TestPipesAndDevicesAreRefusedUnopened(t *testing.T) {
	w := newWorld(t)
	w.save(w.Issue(0))
	pipe, continued := filepath.Join(w.home, "pipe"), filepath.Join(w.home, "continued")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	w.write(continued, "[default]\noutput = json\n"+strings.Repeat(" x\n", 140_000))
	for path, says := range map[string]string{pipe: "is a pipe", "/dev/zero": "is a device", continued: "has values continued"} {
		w.setenv("AWS_CONFIG_FILE", path)
		_, err := aws.LoadConfig(t.Context(), w.options()...)
		require.ErrorContains(t, err, fmt.Sprint(path, " ", says))
		_, err = aws.Default(w.options()...).Token(t.Context())
		requirePermanent(t, err, says)
	}
	w.setenv("AWS_CONFIG_FILE", os.DevNull, "AWS_CA_BUNDLE", pipe)
	_, err := aws.LoadConfig(t.Context(), w.options()...)
	require.ErrorContains(t, err, pipe+" is a pipe")
	w.setenv("AWS_CA_BUNDLE", "")
	cfg, _ := w.start()
	require.NoError(t, w.call(cfg))
}
