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
// until its input ends, and an empty line when it is ready. Some shells leave
// read at a signal, hence the loop.
const probeScript = `for n; do trap "echo $n; again=1" $n; done; echo
again=1; while [ "$again" ]; do again=; read line; done`

// A groupSignalProbe is an idle shell in this process group. Go does not say who sent a
// signal, or to whom, but one that was sent to the whole job reaches the probe
// too. A nil probe stands for a system that has no shell.
type groupSignalProbe struct {
	cmd    *exec.Cmd
	stdin  io.Closer
	stdout io.Reader
	heard  []byte
}

// startProbe returns when the probe has set its traps, or has died before that.
func startProbe() *groupSignalProbe {
	p := &groupSignalProbe{cmd: exec.Command("/bin/sh", "-c", probeScript, "credfresh")}
	for _, sig := range relayed {
		p.cmd.Args = append(p.cmd.Args, number(sig))
	}
	p.cmd.Env = []string{}
	var err error
	if p.stdout, err = p.cmd.StdoutPipe(); err != nil {
		return nil
	}
	if p.stdin, err = p.cmd.StdinPipe(); err != nil || p.cmd.Start() != nil {
		return nil
	}
	defer p.killIfStuck()()
	first := make([]byte, 64)
	n, _ := p.stdout.Read(first) // dismiss finds out why it ended
	p.heard = first[:n]
	return p
}

func (p *groupSignalProbe) killIfStuck() (cancel func() bool) {
	return time.AfterFunc(5*time.Second, func() { _ = p.cmd.Process.Kill() }).Stop
}

// dismiss ends the probe and returns the numbers of the signals that went to
// the whole job. The kernel delivers a pending signal before the end of input,
// so none is missed.
func (p *groupSignalProbe) dismiss() []string {
	if p == nil {
		return keyboardSignals()
	}
	_ = p.stdin.Close()
	defer p.killIfStuck()()
	rest, _ := io.ReadAll(p.stdout)
	_ = p.cmd.Wait() // ProcessState says the rest

	heard := strings.Fields(string(p.heard) + string(rest))
	if status, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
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
