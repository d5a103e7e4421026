package child

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
	stopped error
}

// CatchSignals begins to catch Ctrl-C and the closing of the console.
func CatchSignals() Signals {
	signals := make(Signals, 64)
	signals.catch(os.Interrupt, syscall.SIGTERM)
	return signals
}

func newRelay(cmd *exec.Cmd, spec Spec) *relay {
	// Processes are not listed here, so Terraform is known only as the program itself, or under terragrunt.
	name := strings.TrimSuffix(strings.ToLower(filepath.Base(cmd.Path)), ".exe")
	if spec.OnlyTerraform && !terraformName().MatchString(name) && name != "terragrunt" {
		spec.Stops = nil
	}
	if spec.Stops != nil {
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
	if r.spec.Stops != nil && sig == os.Interrupt {
		_ = r.interrupt() // it may have ended
	}
}

func (r *relay) request(stop Stop) {
	if r.ending || r.stopped != nil || r.spec.Stops == nil {
		return
	}
	if err := r.interrupt(); err == nil {
		r.stopped = stop.Cause
	} else {
		r.spec.Say(fmt.Sprintf("cannot stop %s: %v", r.cmd.Args[0], err))
	}
}

func (r *relay) tick() {}

func (r *relay) job() Job { return Job{} }

// Await does nothing on Windows, where no process clears up after another.
func (Job) Await() {}

func (r *relay) interrupt() error {
	return windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(r.cmd.Process.Pid))
}

func (r *relay) finish() Result {
	return Result{Code: r.cmd.ProcessState.ExitCode(), Stopped: r.stopped}
}

func (r *relay) close() {}

// DieOfInterrupt does nothing on Windows, where the exit code says it all.
func DieOfInterrupt() {}
