// Package detach leaves a copy of this process running in the background.
//
// The copy shares the terminal and the standard streams while it starts, so it
// can ask for an MFA code and report its own failure. It then hands one message
// back through a pipe and lets go of them all.
package detach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

const (
	copyVariable = "CREDFRESH_DETACHING"
	endOfMessage = "\x00"
)

// A Copy is a second process with this one's arguments.
type Copy struct {
	Message string // what it passed to [Ready]

	cmd *exec.Cmd
}

// Start starts a Copy and waits until that calls [Ready]. After an error
// nothing is left running. It is an [*exec.ExitError] if the copy ended, having
// said why on stderr.
func Start(ctx context.Context) (*Copy, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &Copy{cmd: &exec.Cmd{Path: self, Args: os.Args, Env: append(os.Environ(), copyVariable+"=1"), Stdin: os.Stdin, Stderr: os.Stderr}}
	pipe, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { terminate(c.cmd.Process) })()

	said, _ := io.ReadAll(pipe) // a message that was cut short has no end mark
	var whole bool
	if c.Message, whole = strings.CutSuffix(string(said), endOfMessage); whole {
		return c, nil
	}
	if err := c.cmd.Wait(); err != nil {
		return nil, err
	}
	return nil, errors.New("it ended before it was ready")
}

// PID returns the copy's process ID.
func (c *Copy) PID() int { return c.cmd.Process.Pid }

// Stop ends the copy and waits for it.
func (c *Copy) Stop() {
	terminate(c.cmd.Process)
	_ = c.cmd.Wait() // the caller has an error of its own
}

// IsCopy reports whether [Start] started this process. It says so only once,
// so that the programs which this process starts are not taken for copies.
func IsCopy() bool {
	defer os.Unsetenv(copyVariable)
	return os.Getenv(copyVariable) != ""
}

// Ready is for a copy. It hands over message and leaves the terminal and the
// standard streams, since whoever reads those waits for them to close. From then on
// stderr is log, if there is one. It fails if the first process has gone.
func Ready(message string, log *os.File) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err == nil {
		_, err = io.WriteString(os.Stdout, message+endOfMessage)
	}
	if err == nil {
		err = leave(null, cmp.Or(log, null))
	}
	if err != nil {
		return fmt.Errorf("cannot detach: %w", err)
	}
	return nil
}
