//go:build unix

package child

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// probeScript prints each of the signals among its arguments that it gets,
// until its input ends. Some shells leave read at a signal, hence the loop.
const probeScript = `for n; do trap "echo $n; again=1" $n; done
again=1; while [ "$again" ]; do again=; read line; done`

// A groupSignalProbe is an idle shell in this process group. Go does not say who sent a
// signal, or to whom, but one that was sent to the whole job reaches the probe
// too. A nil probe stands for a system that has no shell.
type groupSignalProbe struct {
	cmd   *exec.Cmd
	stdin io.Closer
	heard strings.Builder
}

func startProbe() *groupSignalProbe {
	w := &groupSignalProbe{cmd: exec.Command("/bin/sh", "-c", probeScript, "credfresh")}
	for _, sig := range relayed {
		w.cmd.Args = append(w.cmd.Args, number(sig))
	}
	w.cmd.Env, w.cmd.Stdout = []string{}, &w.heard
	var err error
	if w.stdin, err = w.cmd.StdinPipe(); err != nil || w.cmd.Start() != nil {
		return nil
	}
	return w
}

// dismiss ends the probe and returns the numbers of the signals that went to
// the whole job. The kernel delivers a pending signal before the end of input,
// so none is missed.
func (w *groupSignalProbe) dismiss() []string {
	if w == nil {
		return keyboardSignals()
	}
	_ = w.stdin.Close()
	stuck := time.AfterFunc(5*time.Second, func() { _ = w.cmd.Process.Kill() })
	defer stuck.Stop()
	_ = w.cmd.Wait() // ProcessState says the rest

	heard := strings.Fields(w.heard.String())
	if status, _ := w.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		// It had not set its traps yet, or was killed.
		return slices.Concat(heard, []string{number(status.Signal())}, keyboardSignals())
	}
	return heard
}

func number(sig os.Signal) string { return fmt.Sprintf("%d", sig) }

// keyboardSignals returns those that, with no probe, are taken to be the terminal's.
func keyboardSignals() []string {
	if !inForeground() {
		return nil
	}
	return []string{number(unix.SIGINT), number(unix.SIGQUIT)}
}

func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == ownGroup()
}
