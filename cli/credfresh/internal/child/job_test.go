//go:build unix

package child_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli/credfresh/internal/child"
)

// The test binary plays both a wrapper and the program inside it.
func TestMain(m *testing.M) {
	switch append(os.Args, "")[1] {
	case "wrap":
		wrap(os.Args[2:])
	case "report":
		report(len(os.Args) > 2)
	case "late":
		wrapLate(os.Args[2:])
	case "save":
		save(os.Args[2])
	case "continue":
		runAndContinue(os.Args[2:])
	case "forward":
		forward(os.Args[2:])
	case "-NoLogo":
		prompt()
	default:
		m.Run()
	}
}

// wrap runs args, and stops them when its third file is closed.
func wrap(args []string) {
	stop := make(chan child.Stop, 1)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(3, "stop"))
		stop <- child.Stop{Expiry: time.Now().Add(3 * time.Second), Cause: io.EOF, Over: func() bool { _, err := os.Stat(os.Getenv("RENEWED")); return err == nil }}
	}()
	result, err := child.Run(child.Spec{Args: args, Env: os.Environ(), Stops: stop, Started: showJob, OnlyTerraform: os.Getenv("ONLY_TERRAFORM") != "", Say: func(line string) { fmt.Println(line) }})
	if err != nil {
		panic(err)
	}
	if result.Interrupted {
		child.DieOfInterrupt()
	}
	fmt.Println("stopped:", result.Stopped != nil)
	os.Exit(result.Code)
}

func showJob(job child.Job) {
	if os.Getenv("SHOW_JOB") != "" {
		fmt.Println(job.Mark, job.Group, job.PID)
	}
}

// report prints each signal and each line that it gets, until the line "end".
func report(ownGroup bool) {
	if ownGroup {
		_ = syscall.Setpgid(0, 0)
	}
	if signal.Ignored(syscall.SIGHUP) {
		fmt.Println("hangups are ignored")
	}
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1)
	go func() {
		for sig := range signals {
			fmt.Println("signal:", sig)
		}
	}()
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan() && lines.Text() != "end"; {
		fmt.Println("read:", lines.Text())
	}
}

// A job is a wrapper and its program, in a session of their own.
type job struct {
	t      *testing.T
	cmd    *exec.Cmd
	stop   io.Closer
	input  io.Writer
	output *bufio.Scanner
	seen   []string
}

func wrapper(args ...string) []string { return append([]string{os.Args[0], "wrap"}, args...) }

var reporter = []string{os.Args[0], "report"}

// start runs args on a terminal or on pipes, and waits until they are ready.
func start(t *testing.T, terminal bool, args []string) *job {
	t.Parallel()
	return startNow(t, terminal, args)
}

func startNow(t *testing.T, terminal bool, args []string) *job {
	j := &job{t: t, cmd: exec.Command(args[0], args[1:]...)}
	j.cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	stopped, stop, err := os.Pipe()
	require.NoError(t, err)
	defer stopped.Close()
	j.cmd.ExtraFiles, j.stop = []*os.File{stopped}, stop

	if terminal {
		tty, err := pty.Start(j.cmd)
		require.NoError(t, err)
		t.Cleanup(func() { tty.Close() })
		j.input, j.output = tty, bufio.NewScanner(tty)
	} else {
		j.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		j.input, err = j.cmd.StdinPipe()
		require.NoError(t, err)
		stdout, err := j.cmd.StdoutPipe()
		require.NoError(t, err)
		j.output = bufio.NewScanner(stdout)
		require.NoError(t, j.cmd.Start())
	}
	stuck := time.AfterFunc(time.Minute, func() { _ = syscall.Kill(-j.cmd.Process.Pid, syscall.SIGKILL) })
	t.Cleanup(func() {
		if stuck.Stop() && j.cmd.ProcessState == nil {
			_ = syscall.Kill(-j.cmd.Process.Pid, syscall.SIGKILL)
		}
		stop.Close()
	})
	j.expect("ready")
	if args[len(args)-1] == "report" && args[len(args)-3] == "wrap" {
		j.flush() // the program can be ready a moment before the wrapper is
	}
	return j
}

func (j *job) expect(text string) {
	for j.output.Scan() {
		line := strings.TrimSpace(strings.ReplaceAll(j.output.Text(), "^C", ""))
		if j.seen = append(j.seen, line); strings.Contains(line, text) {
			return
		}
	}
	require.FailNow(j.t, "the output ended early", "wanted %q after %q", text, j.seen)
}

func (j *job) send(text string) {
	_, err := io.WriteString(j.input, text)
	require.NoError(j.t, err)
}

func (j *job) signalWrapper(sig syscall.Signal) { require.NoError(j.t, j.cmd.Process.Signal(sig)) }

func (j *job) signalAll(sig syscall.Signal) {
	require.NoError(j.t, syscall.Kill(-j.cmd.Process.Pid, sig))
}

// flush returns once the wrapper has dealt with all earlier signals, since it
// takes them in order.
func (j *job) flush() {
	j.signalWrapper(syscall.SIGUSR1)
	j.expect(syscall.SIGUSR1.String())
}

// finish ends the program and returns how often it got sig.
func (j *job) finish(sig syscall.Signal) int {
	j.flush()
	j.send("end\n")
	j.expect("stopped:")
	require.NoError(j.t, j.cmd.Wait())
	return j.count(sig)
}

func (j *job) count(sig syscall.Signal) (count int) {
	for _, line := range j.seen {
		if line == "signal: "+sig.String() {
			count++
		}
	}
	return count
}
