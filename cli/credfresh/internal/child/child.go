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
	"time"

	"github.com/credfresh/credfresh/internal/pattern"
)

// A Spec says what to run.
type Spec struct {
	Args []string // the program and its arguments
	Env  []string

	// Signals are those caught so far. If one says to end, the program never
	// starts. If Signals is nil, catching begins with Run.
	Signals Signals

	// Stops, which may be nil, has the program and its descendants interrupted,
	// unless somebody else has already told them to end: Terraform takes a second
	// interrupt as an order to abandon its state. Run then returns when they have
	// all ended.
	Stops <-chan Stop

	// OnlyTerraform makes a Stop wait until Terraform is among those processes.
	OnlyTerraform bool

	// Started, which may be nil, is called once the program is running.
	Started func(Job)

	// Say, which may be nil, gets what the person should know meanwhile.
	Say func(string)
}

// A Stop says that a credential is about to run out.
type Stop struct {
	// Expiry is when it does. After that, processes that ignore interrupts are not waited for.
	Expiry time.Time
	Cause  error
	// Over, which may be nil, reports that the credential has been renewed after all.
	Over func() bool
}

// A Result says how the program ended.
type Result struct {
	Code        int   // as a shell reports it
	Stopped     error // the cause of the Stop that it or a descendant heard, if one did
	Signaled    bool  // it died of a signal
	Interrupted bool  // it died of an interrupt that this process got too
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
	if spec.Signals == nil {
		spec.Signals = CatchSignals()
	}
	if spec.Say == nil {
		spec.Say = func(string) {}
	}

	relay := newRelay(cmd, spec)
	defer relay.close()
	if result, cancelled := relay.cancelled(); cancelled {
		return result, nil
	}
	if err := relay.start(); err != nil {
		return Result{}, startError(cmd, err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState says the rest
		close(exited)
	}()

	if spec.Started != nil {
		spec.Started(relay.job())
	}

	for {
		select {
		case sig := <-spec.Signals:
			relay.pass(sig)
		case stop := <-spec.Stops:
			relay.request(stop)
		case <-relay.ticks:
			relay.tick()
		case <-exited:
			return relay.finish(), nil
		}
	}
}

// A Job tells another process how to find a program and its descendants.
type Job struct {
	Mark       string // a variable that they inherit
	Group, PID int
}

// Version managers and setup-terraform add to the name. Providers do not match.
var terraformName = pattern.Lazy(`^(terraform|tofu)([-_.]?v?\d.*|[-.]bin|\.exe)?$`)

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
