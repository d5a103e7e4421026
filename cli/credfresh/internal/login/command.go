package login

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/tokensource"
)

// A Command is a program that keeps a login of its own.
type Command struct {
	Args       []string
	Dir        string
	DeviceFlag string // with which it opens no browser, if one is known
}

// runningVariable lists the login commands above this process, one to a line.
const runningVariable = "CREDFRESH_LOGINS"

// LogIn runs the command on the person's terminal.
func (c Command) LogIn(ctx context.Context, o Options) error {
	args, line := c.Args, strings.Join(c.Args, " ")
	if o.Device {
		if c.DeviceFlag == "" {
			return tokensource.Permanent(fmt.Errorf("leave out --device, since %q decides how you log in", line))
		}
		args = append(slices.Clip(args), c.DeviceFlag)
	}
	running, self := os.Getenv(runningVariable), fmt.Sprintf("%q %q\n", c.Dir, c.Args)
	if strings.Contains(running, self) {
		return tokensource.Permanent(fmt.Errorf("the login command %q calls itself through credfresh", line))
	}

	o.Say(fmt.Sprintf("running %q", strings.Join(args, " ")))
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env = c.Dir, append(slices.Clip(o.Env), runningVariable+"="+running+self)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// An interrupt from the terminal has reached it too, and it may have to put that in order.
	cmd.Cancel, cmd.WaitDelay = func() error { return nil }, 2*time.Second

	switch err := cmd.Run(); {
	case errors.As(err, new(*exec.ExitError)):
		return &exit.Error{Code: exit.Login, Cause: fmt.Sprintf("%q ended with %v", line, err)}
	case err != nil:
		return tokensource.Permanent(fmt.Errorf("cannot run the login command: %w", err))
	}
	return nil
}

// LogOut fails, since other programs use the same login.
func (c Command) LogOut(context.Context, Options) error {
	return tokensource.Permanent(fmt.Errorf("log out with the tool that keeps the login; credfresh only runs %q", strings.Join(c.Args, " ")))
}
