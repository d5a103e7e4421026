package child

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// A relay lets the console's Ctrl-C reach the program once.
//
// Windows can interrupt one program alone only if it leads a process group,
// and only with Ctrl-Break. Such a group no longer hears Ctrl-C, so a program
// gets one only if it may have to be stopped, and then Ctrl-C is passed on.
type relay struct {
	cmd     *exec.Cmd
	spec    Spec
	ticks   <-chan time.Time // always nil, since the whole group hears a stop at once
	ending  bool             // the program has been told to end
	stopped bool
}

// CatchSignals begins to catch Ctrl-C and the closing of the console.
func CatchSignals() Signals {
	signals := make(Signals, 64)
	signals.catch(os.Interrupt, syscall.SIGTERM)
	return signals
}

func newRelay(cmd *exec.Cmd, spec Spec) *relay {
	if spec.Stop != nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	}
	return &relay{cmd: cmd, spec: spec}
}

// cancelled reports whether a signal to end has come before the start.
func (r *relay) cancelled() (Result, bool) {
	return Result{Code: 128 + int(syscall.SIGINT), Signaled: true}, len(r.spec.Signals) > 0
}

func (r *relay) start() error { return r.cmd.Start() }

func (r *relay) pass(sig os.Signal) {
	r.ending = true
	if r.spec.Stop != nil && sig == os.Interrupt {
		_ = r.interrupt() // it may have ended
	}
}

func (r *relay) beginStop(time.Time) {
	if r.ending {
		return
	}
	err := r.interrupt()
	if r.stopped = err == nil; !r.stopped {
		r.spec.Say(fmt.Sprintf("cannot stop %s: %v", r.cmd.Args[0], err))
	}
}

func (r *relay) advanceStop() {}

func (r *relay) interrupt() error {
	return windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(r.cmd.Process.Pid))
}

func (r *relay) finish() Result {
	return Result{Code: r.cmd.ProcessState.ExitCode(), Stopped: r.stopped}
}

func (r *relay) close() {}

// DieOfInterrupt does nothing on Windows, where the exit code says it all.
func DieOfInterrupt() {}
