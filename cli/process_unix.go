//go:build unix

package cli

import (
	"os/exec"
	"syscall"

	"github.com/credfresh/credfresh/internal/terminal"
)

// prepare makes cancelling cmd kill its children too.
//
// A session of its own gives it a process group and takes away the terminal,
// so that a prompt on /dev/tty fails at once instead of stopping the process.
func prepare(cmd *exec.Cmd, interactive bool) error {
	if interactive && terminal.Present() {
		return nil // only the foreground group may read the terminal
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return nil
}
