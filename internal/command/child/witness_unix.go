//go:build unix

package child

import (
	"io"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

// A witness is an idle shell in this process group. Go does not say who sent a
// signal, or to whom, but one that was sent to the whole job ends the witness
// too. A nil witness stands for a system that has no shell.
type witness struct {
	cmd   *exec.Cmd
	stdin io.Closer
	hit   bool
}

func startWitness() *witness {
	// The trap spares a core dump.
	cmd := exec.Command("/bin/sh", "-c", "trap 'exit 1' QUIT; read line; exit 0")
	cmd.Env = []string{}
	stdin, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return nil
	}
	return &witness{cmd: cmd, stdin: stdin}
}

// dismiss ends the witness. The kernel delivers a pending signal before the end
// of input, so the outcome does not depend on timing.
func (w *witness) dismiss() {
	if w == nil {
		return
	}
	_ = w.stdin.Close()
	stuck := time.AfterFunc(5*time.Second, func() { _ = w.cmd.Process.Kill() })
	failed := w.cmd.Wait() != nil
	w.hit = stuck.Stop() && failed
}

// sawSignal reports whether sig went to the whole job, once w is dismissed.
// With no witness, a signal that a key can send is taken to be the terminal's.
func (w *witness) sawSignal(sig os.Signal) bool {
	if w != nil {
		return w.hit
	}
	return (sig == unix.SIGINT || sig == unix.SIGQUIT) && inForeground()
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
