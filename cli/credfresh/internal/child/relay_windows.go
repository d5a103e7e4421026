package child

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/windows"
)

// A relay lets the console's Ctrl-C reach the program once.
//
// Windows can interrupt one program alone only if it leads a process group,
// and only with Ctrl-Break. Such a group no longer hears Ctrl-C, so a program
// gets one only if it may have to be stopped, and then Ctrl-C is passed on.
type relay struct {
	cmd      *exec.Cmd
	signals  chan os.Signal
	ownGroup bool
	ending   bool // the program has been told to end
}

func newRelay(cmd *exec.Cmd, stoppable bool) *relay {
	if stoppable {
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	}
	return &relay{cmd: cmd, signals: make(chan os.Signal, 16), ownGroup: stoppable}
}

func (r *relay) start() error {
	signal.Notify(r.signals, os.Interrupt, syscall.SIGTERM)
	return r.cmd.Start()
}

func (r *relay) pass(sig os.Signal) {
	r.ending = true
	if r.ownGroup && sig == os.Interrupt {
		_ = r.interrupt() // it may have ended
	}
}

// catchUp has nothing to wait for: a stoppable program hears only this process.
func (r *relay) catchUp() {}

func (r *relay) interrupt() error {
	return windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(r.cmd.Process.Pid))
}

func (r *relay) outcome() Result { return Result{Code: r.cmd.ProcessState.ExitCode()} }

func (r *relay) close() {}

// DieOfInterrupt does nothing on Windows, where the exit code says it all.
func DieOfInterrupt() {}
