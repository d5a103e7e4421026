//go:build unix

package child

import (
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var (
	endings = []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM}
	relayed = append([]os.Signal{unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM}, endings...)
)

// settle is how long a sender gets to reach the rest of the job. timeout(1)
// and systemd signal this process first and the others just after.
const settle = 100 * time.Millisecond

// A relay passes on the signals that were sent to this process alone.
//
// The program stays in this process group, so that prompts, pipelines and job
// control work. It therefore gets its own copy of any signal that is sent to
// the whole job, as Ctrl-C is, and must not be sent a second.
type relay struct {
	cmd     *exec.Cmd
	signals chan os.Signal
	probe   *groupSignalProbe

	ending      bool // the program has been told to end
	interrupted bool // by SIGINT
}

func newRelay(cmd *exec.Cmd, _ bool) *relay {
	return &relay{cmd: cmd, signals: make(chan os.Signal, 16)}
}

func (r *relay) start() error {
	// A signal that is ignored, as under nohup, is inherited that way only if
	// it has no handler here when the program starts.
	heeded := slices.DeleteFunc(slices.Clone(relayed), signal.Ignored)
	signal.Notify(r.signals, heeded...)
	r.probe = startProbe()
	if err := r.cmd.Start(); err != nil {
		return err
	}
	if len(heeded) < len(relayed) {
		signal.Notify(r.signals, relayed...)
		deaf := r.probe // it ignores them too
		r.probe = startProbe()
		deaf.dismiss()
	}
	return nil
}

// pass deals with first and with any signals that come right behind it.
func (r *relay) pass(first os.Signal) {
	time.Sleep(settle)
	// In this order, each signal is judged by a probe that was there for it.
	old := r.probe
	r.probe = startProbe()
	batch := []os.Signal{first}
	for len(r.signals) > 0 {
		batch = append(batch, <-r.signals)
	}
	shared := old.dismiss()
	if group, err := unix.Getpgid(r.cmd.Process.Pid); err != nil || group != ownGroup() {
		shared = nil
	}
	for _, sig := range batch {
		r.ending = r.ending || slices.Contains(endings, sig)
		r.interrupted = r.interrupted || sig == unix.SIGINT
		if !slices.Contains(shared, number(sig)) {
			_ = r.cmd.Process.Signal(sig) // it may have ended
		}
	}
}

// catchUp waits for this process's copy of a signal that the program may
// already have, so that ending is up to date.
func (r *relay) catchUp() {
	time.Sleep(settle)
	if len(r.signals) > 0 {
		r.pass(<-r.signals)
	}
}

func (r *relay) interrupt() error { return r.cmd.Process.Signal(unix.SIGINT) }

func (r *relay) outcome() Result {
	status, _ := r.cmd.ProcessState.Sys().(syscall.WaitStatus)
	if !status.Signaled() {
		return Result{Code: status.ExitStatus()}
	}
	if status.Signal() == unix.SIGINT && !r.interrupted {
		select { // the program's end can overtake this process's copy of Ctrl-C
		case sig := <-r.signals:
			r.interrupted = sig == unix.SIGINT
		case <-time.After(settle):
		}
	}
	return Result{Code: 128 + int(status.Signal()), Signaled: true, Interrupted: status.Signal() == unix.SIGINT && r.interrupted}
}

// close leaves the handlers in place, so that a late signal cannot cut short
// the caller's cleaning up.
func (r *relay) close() { r.probe.dismiss() }

// DieOfInterrupt ends this process by SIGINT, which is how a shell script knows
// to stop at Ctrl-C too. It returns if that signal is being ignored.
func DieOfInterrupt() {
	signal.Reset(unix.SIGINT)
	_ = unix.Kill(os.Getpid(), unix.SIGINT) // the caller exits anyway
	time.Sleep(time.Second)
}

func ownGroup() int {
	group, _ := unix.Getpgid(0) // it cannot fail for this process
	return group
}
