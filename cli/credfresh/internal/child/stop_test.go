//go:build linux || darwin

package child_test

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli/credfresh/internal/child"
)

// script returns a command that runs text in a new folder. There ./tofu, ./pwsh
// and ./worker are this program, and ./deploy is a script of two steps.
func script(t *testing.T, text string) []string {
	dir := t.TempDir()
	self, err := os.Executable()
	require.NoError(t, err)
	for _, name := range []string{"tofu", "pwsh", "worker"} {
		if os.Link(self, filepath.Join(dir, name)) != nil {
			require.NoError(t, os.Symlink(self, filepath.Join(dir, name)))
		}
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "deploy"), []byte("#!/bin/sh\nset -e\n./tofu save it\necho second step\n"), 0o700))
	return []string{"sh", "-c", `cd "$0" || exit; ` + text, dir}
}

// stopped stops the job, and returns its output up to the wrapper's end.
func (j *job) stopped() []string {
	require.NoError(j.t, j.stop.Close())
	j.expect("stopped:")
	_ = j.cmd.Wait() // the code is the script's
	return j.seen
}

func TestAStopReachesTerraformOnceWhateverRunsIt(t *testing.T) {
	for name, text := range map[string]string{
		"a script":                    `./tofu save it; echo second step`,
		"a script in a script":        `./deploy; echo second step`,
		"a trap that forwards":        `./tofu save it & trap "kill -INT $!; wait; exit 1" INT; wait; echo second step`,
		"a program that forwards":     `exec ./worker forward ./tofu save it`,
		"a forwarder around a script": `./worker forward ./deploy; echo second step`,
		"a pipeline":                  `./tofu save it | cat; echo second step`,
		"a shell that reads it":       `exec 4>&1; out=$(./tofu save loudly 2>&4)`,
		"timeout":                     `timeout 600 ./tofu save it; echo second step`,
		"bash, which would go on":     `exec bash -c './tofu save it; echo second step'`,
		"bash -e and a pipeline":      `exec bash -ec './tofu save it | cat; echo second step'`,
		"a program that goes on":      `exec ./worker continue ./tofu save it`,
		"a program that reads much":   `exec ./worker continue ./tofu save loudly 2>&1`,
		"a run inside a run":          `exec ./worker wrap ./deploy`,
		"a run with another TMPDIR":   `TMPDIR=$PWD exec ./worker wrap ./deploy`,
		"nothing any more":            `(./tofu save it &); sleep 600; echo second step`,
	} {
		t.Run(name, func(t *testing.T) {
			seen := start(t, onPipes, wrapper(script(t, text)...)).stopped()
			assert.Contains(t, seen, "saved after 1 interrupts")
			assert.Contains(t, seen, "stopped: true")
			assert.NotContains(t, seen, "second step")
		})
	}
}

func TestAStopReachesAnyDescendantAndWaitsForIt(t *testing.T) {
	seen := start(t, onTerminal, wrapper(script(t, `trap 'exit 1' INT; ./worker save it & wait`)...)).stopped()
	assert.Contains(t, seen, "saved after 1 interrupts")
	assert.Contains(t, seen, "stopped: true")
}

func TestAfterAStopBashCleansUpAndBeginsNoOtherStep(t *testing.T) {
	for _, trap := range []string{`trap 'echo cleaned up' EXIT`, `trap 'echo cleaned up; exit 1' INT`, `trap "echo cleaned up; exit 1" SIGTERM`} {
		for _, step := range []string{"./tofu", "./worker"} {
			t.Run(trap+step, func(t *testing.T) {
				args := script(t, "exec bash $PWD/steps")
				require.NoError(t, os.WriteFile(filepath.Join(args[3], "steps"), []byte(trap+"\n"+step+" save it\necho second step\n"), 0o600))
				seen := start(t, onPipes, wrapper(args...)).stopped()
				assert.Equal(t, []string{"ready", "saved after 1 interrupts", "cleaned up", "stopped: true"}, seen)
			})
		}
	}
}

func TestAStopThatIsOnlyForTerraformWaitsForItAndCanBeCalledOff(t *testing.T) {
	for name, renewed := range map[string]bool{"still failing": false, "renewed": true} {
		t.Run(name, func(t *testing.T) {
			args := script(t, `echo ready; read line; echo first step; timeout --foreground 3 ./tofu save it; echo second step`)
			mark := filepath.Join(args[3], "renewed")
			j := start(t, onPipes, append([]string{"env", "ONLY_TERRAFORM=1", "RENEWED=" + mark}, wrapper(args...)...))
			require.NoError(t, j.stop.Close())
			time.Sleep(500 * time.Millisecond) // in which a stop would come
			if renewed {
				require.NoError(t, os.WriteFile(mark, nil, 0o600))
			}
			j.send("go\n")
			j.expect("stopped:")
			assert.Contains(t, j.seen, "first step")
			assert.Equal(t, renewed, slices.Contains(j.seen, "second step"), j.seen)
		})
	}
}

func TestAfterASignalTheWrapperOutlastsEveryDescendant(t *testing.T) {
	j := start(t, onPipes, wrapper("sh", "-c", `sh -c 'echo ready; read line; echo step ended'; echo second step`))
	j.signalWrapper(syscall.SIGTERM)
	j.expect("waiting for sh")
	j.send("go\n")
	j.expect("stopped: false")
	assert.Contains(t, j.seen, "step ended")
	assert.NotContains(t, j.seen, "second step")
}

func TestAfterASignalAScriptsBackgroundHelperIsNotAwaitedForEver(t *testing.T) {
	for name, send := range map[string]func(*job){
		"SIGTERM to the wrapper": func(j *job) { j.signalWrapper(syscall.SIGTERM) },
		"SIGINT to the job":      func(j *job) { j.signalAll(syscall.SIGINT) },
		"the script's own death": func(j *job) { j.send("die\n") },
	} {
		t.Run(name, func(t *testing.T) {
			j := start(t, onPipes, wrapper("sh", "-c", `(echo ready; exec sleep 600 >/dev/null) & read line; kill -KILL $$`))
			defer syscall.Kill(-j.cmd.Process.Pid, syscall.SIGKILL) //nolint:errcheck // it ends the sleep
			send(j)
			j.expect("waiting for sleep")
			require.Error(t, j.cmd.Wait())
			assert.NoError(t, syscall.Kill(-j.cmd.Process.Pid, 0), "the helper should outlive the wrapper")
			assert.NotEqual(t, "signal: killed", j.cmd.ProcessState.String())
		})
	}
}

func TestACancelDuringAStopIsNoSecondInterrupt(t *testing.T) {
	j := start(t, onPipes, wrapper(script(t, `exec ./tofu report`)...))
	require.NoError(t, j.stop.Close())
	j.expect("signal: interrupt")
	j.signalWrapper(syscall.SIGINT)
	j.expect("already saving")
	j.signalWrapper(syscall.SIGINT)
	j.expect("signal: interrupt")
	assert.Equal(t, 2, j.finish(syscall.SIGINT))
}

func TestAShellThatWasPausedIsResumedIfItsWrapperIsKilled(t *testing.T) {
	// The caller keeps the group from being orphaned, at which the system would hang it up.
	caller := []string{"sh", "-c", `SHOW_JOB=1 "$@"; exec sleep 60`, "sh"}
	j := start(t, onPipes, slices.Concat(caller, wrapper(script(t, `sleep 0.2; echo $PPID; ./tofu report; echo shell ended`)...)))
	var job child.Job
	var wrapperPID int
	_, err := fmt.Sscan(j.seen[0]+" "+j.seen[1], &job.Mark, &job.Group, &job.PID, &wrapperPID)
	require.NoError(t, err)
	require.NoError(t, j.stop.Close())
	j.expect("signal: interrupt")
	require.NoError(t, syscall.Kill(wrapperPID, syscall.SIGKILL))
	j.send("end\n")
	job.Await()
	j.expect("shell ended")
}

func TestAStopSparesTheCallerAndTheRestOfItsPipeline(t *testing.T) {
	caller := []string{"sh", "-c", `trap 'echo caller interrupted' INT; "$@" | cat; echo caller ends`, "sh"}
	j := start(t, onTerminal, slices.Concat(caller, wrapper(script(t, `./deploy`)...)))
	assert.Contains(t, j.stopped(), "saved after 1 interrupts")
	j.expect("caller ends")
	assert.NotContains(t, j.seen, "caller interrupted")
}

func TestAStopWorksWhereInterruptsWereIgnored(t *testing.T) {
	background := []string{"sh", "-c", `"$@" & wait`, "sh"}
	seen := start(t, onPipes, slices.Concat(background, wrapper(script(t, `./worker save it; echo second step`)...))).stopped()
	assert.Contains(t, seen, "saved after 1 interrupts")
	assert.NotContains(t, seen, "second step")
}

func TestAStopSparesCleaningUpButNotASecondTerraform(t *testing.T) {
	seen := start(t, onPipes, wrapper(script(t, `trap : INT; ./tofu save it; sleep 0.5 && echo cleaned up; ./tofu save it`)...)).stopped()
	assert.Contains(t, seen, "cleaned up")
	assert.Contains(t, seen, "stopped: true") // the second would have run for ever
}

func TestAStopThatNobodyHearsIsNotClaimed(t *testing.T) {
	j := start(t, onPipes, wrapper("sh", "-c", `trap '' INT; echo ready; read line`))
	require.NoError(t, j.stop.Close())
	j.expect("cannot stop sh")
	j.send("end\n")
	j.expect("stopped: false")
	assert.NoError(t, j.cmd.Wait())
}

func TestAStopDoesNotWaitForEverForWhatIgnoresIt(t *testing.T) {
	j := start(t, onPipes, wrapper("sh", "-c", `(echo ready; exec sleep 600) & wait`))
	defer syscall.Kill(-j.cmd.Process.Pid, syscall.SIGKILL) //nolint:errcheck // it ends the sleep
	assert.Contains(t, j.stopped(), "stopped: true")
}

func TestAStopLeavesADaemonAlone(t *testing.T) {
	j := start(t, onPipes, wrapper(script(t, `exec 4<&0; ./worker report own-group <&4 & sleep 600`)...))
	require.NoError(t, j.stop.Close())
	j.expect("stopped: true")
	j.send("still here\nend\n")
	j.expect("read: still here")
	assert.Zero(t, j.count(syscall.SIGINT))
}

func TestAHangupThatIsIgnoredDoesNotCancelAStop(t *testing.T) {
	j := start(t, onPipes, append([]string{"sh", "-c", `trap '' HUP; exec "$@"`, "sh"}, wrapper(reporter...)...))
	j.signalAll(syscall.SIGHUP)
	j.flush()
	require.NoError(t, j.stop.Close())
	j.expect("signal: interrupt")
	assert.Equal(t, 1, j.finish(syscall.SIGINT))
}

func TestAfterCtrlCTheWrapperOutlastsTerraform(t *testing.T) {
	j := start(t, onTerminal, wrapper(script(t, `trap 'exit 1' INT; ./tofu save it & wait`)...))
	time.Sleep(300 * time.Millisecond) // a real process must finish starting
	j.send(ctrlC)
	j.expect("stopped: false")
	assert.Contains(t, j.seen, "saved after 1 interrupts")
}

func TestCtrlZSuspendsTheJobAndFgResumesIt(t *testing.T) {
	shell := []string{"bash", "-c", `set -m; "$@"; echo "suspended $?"; fg >/dev/null; echo "ended $?"`, "bash"}
	// A signal that comes back shows that the wrapper has finished starting.
	const program = `trap 'back=1' USR1; kill -USR1 $PPID; until [ "$back" ]; do sleep 0.05; done; echo ready; read a; echo "got $a"`
	j := start(t, onTerminal, slices.Concat(shell, wrapper("sh", "-c", program)))
	j.send("\x1a")
	j.expect("suspended 14")
	j.send("yes\n")
	j.expect("got yes")
	j.expect("ended 0")
}

func TestASignalToEndIsNotLostInABurst(t *testing.T) {
	j := start(t, onPipes, wrapper(reporter...))
	for range 300 {
		j.signalWrapper(syscall.SIGUSR1)
		time.Sleep(100 * time.Microsecond) // or the kernel would merge them
	}
	j.signalWrapper(syscall.SIGTERM)
	j.expect("signal: terminated")
	assert.Equal(t, 1, j.finish(syscall.SIGTERM))
}

func TestASignalBeforeTheStartMeansNoStart(t *testing.T) {
	j := start(t, onPipes, []string{os.Args[0], "late", "echo", "started"})
	j.signalAll(syscall.SIGTERM)
	j.expect("code 143")
	assert.NotContains(t, j.seen, "started")
}

func TestASignalToTheJobAroundTheStartIsNeverSwallowed(t *testing.T) {
	t.Parallel()
	for i := range 30 {
		j := startNow(t, onPipes, []string{os.Args[0], "late", "sleep", "600"})
		j.send("go\n")
		time.Sleep(time.Duration(i) * 100 * time.Microsecond)
		j.signalAll(syscall.SIGTERM)
		j.expect("code 143")
		require.NoError(t, j.cmd.Wait(), strings.Join(j.seen, "\n"))
	}
}

func TestACancelledJobMayCleanUpWithTerraformUntilItsCredentialRunsOut(t *testing.T) {
	j := start(t, onPipes, wrapper(script(t, `exec bash -c 'trap "./tofu report" EXIT; ./tofu save it'`)...))
	j.signalWrapper(syscall.SIGTERM)
	j.expect("saved after 1 interrupts")
	j.expect("ready")
	time.Sleep(500 * time.Millisecond) // in which an interrupt would come
	j.send("destroyed\n")
	j.expect("read: destroyed")
	require.Zero(t, j.count(syscall.SIGINT))

	require.NoError(t, j.stop.Close())
	j.expect("signal: interrupt")
	j.send("end\n")
	j.expect("stopped:")
	assert.Equal(t, 1, j.count(syscall.SIGINT))
}

func TestASignalThatTheJobOutlivedDoesNotKeepAStopFromALaterTerraform(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) { // as under nohup. The script would inherit that, and could set no trap.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	j := start(t, onPipes, wrapper(script(t, `trap 'back=1' HUP; echo ready; until [ "$back" ]; do sleep 0.05; done; ./tofu save it; echo second step`)...))
	j.signalWrapper(syscall.SIGHUP)
	j.expect("ready")
	seen := j.stopped()
	assert.Contains(t, seen, "saved after 1 interrupts")
	assert.NotContains(t, seen, "second step")
}

func TestAStopInAnInteractiveShellEndsThoughAnOrphanRunsBesideIt(t *testing.T) {
	j := start(t, onTerminal, wrapper(script(t, `(sleep 600 &); echo ready; HISTFILE= exec bash --norc -i`)...))
	defer syscall.Kill(-j.cmd.Process.Pid, syscall.SIGKILL) //nolint:errcheck // it ends the sleep
	j.send("./tofu save it\n")
	j.expect("ready")
	require.NoError(t, j.stop.Close())
	j.expect("saved after 1 interrupts")
	j.expect("stopped Terraform while it could still save its state")
	j.send("exit\n")
	j.expect("stopped: false")
}

func TestPowerShellOutlivesAStopOnlyIfAPersonWorksInIt(t *testing.T) {
	for args, want := range map[string]string{
		"-NoProfile":                 "stopped: false",
		"-NoExit -Command Set-Up":    "stopped: false",
		"-File deploy.ps1":           "stopped: true",
		"-File deploy.ps1 -NoExit":   "stopped: true",
		"-NonInteractive -Command -": "stopped: true",
	} {
		t.Run(args, func(t *testing.T) {
			j := start(t, onTerminal, wrapper(script(t, `exec ./pwsh -NoLogo `+args)...))
			j.send("./tofu save loudly\n")
			j.expect("ready")
			require.NoError(t, j.stop.Close())
			j.expect("saved after 1 interrupts")
			j.expect("prompt")
			j.send("exit\n")
			j.expect("stopped:")
			assert.Contains(t, j.seen, want)
		})
	}
}

func TestAStopAddsNoInterruptToCtrlCInPowerShell(t *testing.T) {
	j := start(t, onTerminal, wrapper(script(t, `exec ./pwsh -NoLogo`)...))
	j.send("./tofu save loudly\n")
	j.expect("ready")
	j.send(ctrlC)
	require.NoError(t, j.stop.Close())
	j.expect("saved after")
	assert.Contains(t, j.seen, "saved after 1 interrupts")
}
