// Package child runs a program so that it cannot tell that it has a wrapper:
// it keeps the standard streams and the terminal, and gets each signal once.
package child

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
)

// A Spec says what to run.
type Spec struct {
	Args []string // the program and its arguments
	Env  []string

	// Stop, once closed, has the program interrupted, unless somebody else has
	// already told it to end. Terraform takes a second interrupt as an order to
	// abandon its state. Stop may be nil.
	Stop <-chan struct{}
}

// A Result says how the program ended.
type Result struct {
	Code        int  // as a shell reports it
	Stopped     bool // it was interrupted because of Spec.Stop
	Signaled    bool // it died of a signal
	Interrupted bool // it died of an interrupt that this process got too
}

// A StartError says that the program never ran.
type StartError struct {
	Code int // as a shell reports it: 127 if it was not found, else 126
	Err  error
}

func (e *StartError) Error() string { return e.Err.Error() }
func (e *StartError) Unwrap() error { return e.Err }

// Run runs the program to its end. Any error is a [*StartError].
func Run(spec Spec) (Result, error) {
	cmd := exec.Command(spec.Args[0], spec.Args[1:]...)
	cmd.Env = spec.Env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr

	relay := newRelay(cmd, spec.Stop != nil)
	defer relay.close()
	if err := relay.start(); err != nil {
		return Result{}, startError(cmd, err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState says the rest
		close(exited)
	}()

	stopped := false
	for stop := spec.Stop; ; {
		select {
		case sig := <-relay.signals:
			relay.pass(sig)
		case <-stop:
			stop = nil
			relay.catchUp()
			stopped = !relay.ending && relay.interrupt() == nil
		case <-exited:
			result := relay.outcome()
			result.Stopped = stopped
			return result, nil
		}
	}
}

func startError(cmd *exec.Cmd, err error) *StartError {
	name := cmd.Args[0]
	if name != "" && !errors.Is(err, exec.ErrNotFound) && !errors.Is(err, fs.ErrNotExist) {
		return &StartError{126, fmt.Errorf("cannot run %q: %w", name, cmp.Or(errors.Unwrap(err), err))}
	}
	if _, missing := os.Stat(cmd.Path); missing == nil && cmd.Err == nil {
		return &StartError{127, fmt.Errorf("cannot run %q: its interpreter or dynamic loader is missing", name)}
	}
	return &StartError{127, fmt.Errorf("cannot run %q: command not found", name)}
}
