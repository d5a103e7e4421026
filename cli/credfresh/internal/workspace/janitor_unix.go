//go:build unix

package workspace

import (
	"io"
	"os"
	"os/exec"
	"syscall"
)

// janitorScript keeps the last line of its input, which ends when this process does. Unless
// that line is empty, it has credfresh clear up. An idle shell costs far less than a second credfresh.
const janitorScript = `while read -r line; do last=$line; done; [ -z "$last" ] || exec "$0" ` + SweepCommand + ` "$last"`

// startJanitor returns nil on a system that has no shell.
func startJanitor() io.WriteCloser {
	self, err := os.Executable()
	if err != nil {
		return nil
	}
	cmd := exec.Command("/bin/sh", "-c", janitorScript, self)
	cmd.Env, cmd.Dir = []string{}, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of signals to the job
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return nil
	}
	return input
}
