//go:build unix

package child_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli/credfresh/internal/child"
)

const (
	onTerminal = true
	onPipes    = false
	ctrlC      = "\x03"
)

func TestOneCtrlCAtATerminalArrivesOnce(t *testing.T) {
	j := start(t, onTerminal, wrapper(reporter...))
	j.send(ctrlC)
	j.expect("signal: interrupt")
	assert.Equal(t, 1, j.finish(syscall.SIGINT))
}

func TestTwoCtrlCsArriveTwice(t *testing.T) {
	j := start(t, onTerminal, wrapper(reporter...))
	for range 2 {
		j.send(ctrlC)
		j.expect("signal: interrupt")
		j.flush()
	}
	assert.Equal(t, 2, j.finish(syscall.SIGINT))
}

func TestAPromptReadsFromTheTerminal(t *testing.T) {
	j := start(t, onTerminal, wrapper("sh", "-c", `test -t 0 && test -t 1 && echo ready; read a </dev/tty; echo "got $a"`))
	j.send("yes\n")
	j.expect("got yes")
	assert.NoError(t, j.cmd.Wait())
}

func TestASignalArrivesOnceWhoeverItWasSentTo(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT} {
		for name, c := range map[string]struct {
			terminal bool
			send     func(*job, syscall.Signal)
		}{
			"the wrapper":               {onPipes, (*job).signalWrapper},
			"the wrapper on a terminal": {onTerminal, (*job).signalWrapper},
			"the whole job":             {onPipes, (*job).signalAll},
		} {
			t.Run(sig.String()+" to "+name, func(t *testing.T) {
				j := start(t, c.terminal, wrapper(reporter...))
				c.send(j, sig)
				j.expect("signal: " + sig.String())
				assert.Equal(t, 1, j.finish(sig))
			})
		}
	}
}

func TestTwoSignalsToTheJobArriveOnceEach(t *testing.T) {
	j := start(t, onPipes, wrapper(reporter...))
	j.signalAll(syscall.SIGTERM) // as systemd does, with SendSIGHUP
	j.signalAll(syscall.SIGHUP)
	j.flush()
	assert.Equal(t, 1, j.finish(syscall.SIGTERM))
	assert.Equal(t, 1, j.count(syscall.SIGHUP))
}

func TestASignalToTheWrapperIsNotMixedUpWithACtrlCBehindIt(t *testing.T) {
	j := start(t, onTerminal, wrapper(reporter...))
	j.signalWrapper(syscall.SIGTERM)
	time.Sleep(20 * time.Millisecond)
	j.send(ctrlC)
	j.flush()
	assert.Equal(t, 1, j.finish(syscall.SIGINT))
	assert.Equal(t, 1, j.count(syscall.SIGTERM))
}

func TestAProgramThatLeftTheGroupStillHearsTheJobsSignal(t *testing.T) {
	j := start(t, onPipes, append(wrapper(reporter...), "own-group"))
	j.signalAll(syscall.SIGTERM)
	j.expect("signal: terminated")
	assert.Equal(t, 1, j.finish(syscall.SIGTERM))
}

func TestAnIgnoredSignalIsInheritedAsIgnored(t *testing.T) {
	j := start(t, onPipes, append([]string{"sh", "-c", `trap '' HUP; exec "$@"`, "sh"}, wrapper(reporter...)...))
	j.finish(syscall.SIGHUP)
	assert.Contains(t, j.seen, "hangups are ignored")
}

func TestStopSendsOneInterrupt(t *testing.T) {
	j := start(t, onTerminal, wrapper(reporter...))
	require.NoError(t, j.stop.Close())
	j.expect("signal: interrupt")
	assert.Equal(t, 1, j.finish(syscall.SIGINT))
	assert.Contains(t, j.seen, "stopped: true")
}

func TestStopAddsNoInterruptToCtrlC(t *testing.T) {
	j := start(t, onTerminal, wrapper(reporter...))
	j.send(ctrlC)
	j.expect("signal: interrupt")
	require.NoError(t, j.stop.Close())
	time.Sleep(300 * time.Millisecond) // a real process must notice
	assert.Equal(t, 1, j.finish(syscall.SIGINT))
	assert.Contains(t, j.seen, "stopped: false")
}

func TestStopAddsNoInterruptToOneThatReachesTheWrapperLate(t *testing.T) {
	j := start(t, onTerminal, wrapper(reporter...))
	j.signalWrapper(syscall.SIGSTOP) // so that it meets both at once, as on a busy machine
	j.send(ctrlC)
	j.expect("signal: interrupt")
	require.NoError(t, j.stop.Close())
	j.signalWrapper(syscall.SIGCONT)
	time.Sleep(300 * time.Millisecond) // a real process must notice
	assert.Equal(t, 1, j.finish(syscall.SIGINT))
	assert.Contains(t, j.seen, "stopped: false")
}

func TestCtrlCThatKillsTheProgramKillsTheWrapperAlike(t *testing.T) {
	j := start(t, onTerminal, wrapper("sh", "-c", "echo ready; exec cat"))
	j.send("line\n")
	j.expect("line")
	j.expect("line") // the first was the terminal's echo
	j.send(ctrlC)
	assert.EqualError(t, j.cmd.Wait(), "signal: interrupt")
}

func TestDeathBySignalIsReportedAsAShellDoes(t *testing.T) {
	j := start(t, onPipes, wrapper("sh", "-c", "echo ready; exec cat"))
	j.signalWrapper(syscall.SIGTERM)
	assert.EqualError(t, j.cmd.Wait(), "exit status 143")
}

func TestAProgramThatCannotStartSaysWhy(t *testing.T) {
	file := func(text string, mode os.FileMode) string {
		path := filepath.Join(t.TempDir(), "tool")
		require.NoError(t, os.WriteFile(path, []byte(text), mode))
		return path
	}
	for _, c := range []struct {
		program, want string
		code          int
	}{
		{"credfresh-no-such-program", "command not found", 127},
		{filepath.Join(t.TempDir(), "absent"), "command not found", 127},
		{file("#!/bin/sh\r\n", 0o700), "interpreter", 127},
		{file("#!/bin/sh\n", 0o600), "permission denied", 126},
	} {
		_, err := child.Run(child.Spec{Args: []string{c.program}})
		var failed *child.StartError
		require.ErrorAs(t, err, &failed)
		assert.ErrorContains(t, err, c.want)
		assert.Equal(t, c.code, failed.Code)
	}
}
