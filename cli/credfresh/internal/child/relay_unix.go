//go:build unix

package child

import (
	"fmt"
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

// pollInterval is how often the processes are listed during a stop.
const pollInterval = 100 * time.Millisecond

// A relay passes on the signals that were sent to this process alone.
//
// The program stays in this process group, so that prompts, pipelines and job
// control work. It therefore gets its own copy of any signal that is sent to
// the whole job, as Ctrl-C is, and must not be sent a second.
type relay struct {
	cmd   *exec.Cmd
	spec  Spec
	probe *groupSignalProbe

	ignored     []os.Signal // by the program, which inherited that
	early       []os.Signal // those that came before it started
	ending      bool        // the program has been told to end
	interrupted bool        // by SIGINT
	jobEnding   bool        // so have its descendants

	family    *family
	stop      *stop            // nil until a stop begins
	ticks     <-chan time.Time // likewise
	expiry    time.Time
	survivors []*process // the eldest that are being waited for, after the program's end
}

// CatchSignals begins to catch the signals that are passed on.
//
// One that is ignored, as under nohup, is inherited that way only if it has no
// handler here when the program starts, so it is left alone.
func CatchSignals() Signals {
	signals := make(Signals, 64)
	signals.catch(slices.DeleteFunc(slices.Clone(relayed), signal.Ignored)...)
	return signals
}

func newRelay(cmd *exec.Cmd, spec Spec) *relay {
	r := &relay{cmd: cmd, spec: spec, family: newFamily()}
	cmd.Env = append(cmd.Environ(), r.family.mark)
	return r
}

// cancelled reports whether a signal to end has come before the start.
func (r *relay) cancelled() (Result, bool) {
	r.early = r.spec.Signals.drain()
	for _, sig := range r.early {
		if number, ok := sig.(syscall.Signal); ok && slices.Contains(endings, sig) {
			return Result{Code: 128 + int(number), Signaled: true, Interrupted: sig == unix.SIGINT}, true
		}
	}
	return Result{}, false
}

func (r *relay) start() error {
	if r.spec.Stop != nil && signal.Ignored(unix.SIGINT) {
		// A script's "&" did that. A shell that inherited it could not be stopped.
		r.spec.Signals.catch(unix.SIGINT)
	}
	r.ignored = slices.DeleteFunc(slices.Clone(relayed), func(sig os.Signal) bool { return !signal.Ignored(sig) })
	if err := r.cmd.Start(); err != nil {
		return err
	}
	r.spec.Signals.catch(r.ignored...)
	// A probe that was older than the program would vouch for signals that the
	// program never got.
	r.probe = startProbe()
	r.deliver(r.early, nil)
	return nil
}

// pass deals with first and with any signals that come right behind it.
func (r *relay) pass(first os.Signal) {
	time.Sleep(settle)
	// In this order, each signal is judged by a probe that was there for it.
	old := r.probe
	r.probe = startProbe()
	batch := append([]os.Signal{first}, r.spec.Signals.drain()...)
	r.deliver(batch, old.dismiss())
}

// deliver sends signals on, except to a process that has its own copy because
// they are among those shared by this process group.
func (r *relay) deliver(signals []os.Signal, shared []string) {
	for _, sig := range signals {
		toJob := slices.Contains(shared, number(sig))
		if slices.Contains(endings, sig) && !slices.Contains(r.ignored, sig) {
			r.ending, r.jobEnding = true, r.jobEnding || toJob
		}
		r.interrupted = r.interrupted || sig == unix.SIGINT

		if group, _ := unix.Getpgid(r.cmd.Process.Pid); !toJob || group != ownGroup() {
			_ = r.cmd.Process.Signal(sig) // it may have ended
		}
		for _, p := range r.survivors {
			if number, ok := sig.(syscall.Signal); ok && (!toJob || p.group != ownGroup()) {
				_ = unix.Kill(p.pid, number) // so may these
			}
		}
	}
}

// catchUp waits for this process's copy of a signal that the program may
// already have, so that ending is up to date.
func (r *relay) catchUp() {
	select {
	case sig := <-r.spec.Signals:
		r.pass(sig)
	case <-time.After(settle):
	}
}

func (r *relay) beginStop(expiry time.Time) {
	if r.catchUp(); r.ending {
		return
	}
	r.stop, r.expiry = newStop(), expiry
	if !r.family.adopt(r.cmd.Process.Pid) {
		// It has just ended, or the system does not list processes.
		r.stop.heard = len(processes()) == 0 && r.cmd.Process.Signal(unix.SIGINT) == nil
		return
	}
	r.ticks = time.Tick(pollInterval)
	if trees := r.advanceStop(); !r.stop.heard && len(trees) > 0 && !slices.ContainsFunc(trees, (*process).hasTerraform) {
		r.spec.Say(fmt.Sprintf("cannot stop %s: it ignores interrupts, or belongs to another user", r.cmd.Args[0]))
	}
}

func (r *relay) advanceStop() []*process {
	trees := r.family.trees()
	r.stop.advance(trees)
	return trees
}

// finish is for when the program has ended. A script ends at an interrupt while
// what it started is still saving its work, and needs credentials for that.
func (r *relay) finish() Result {
	status, _ := r.cmd.ProcessState.Sys().(syscall.WaitStatus)
	diedOfInterrupt := status.Signaled() && status.Signal() == unix.SIGINT
	if r.ticks != nil {
		r.outlast(r.advanceStop, func(p *process) bool { return !p.deaf || p.hasTerraform() || time.Now().Before(r.expiry) })
	} else if !r.cmd.ProcessState.Success() || r.ending {
		terraform := func() []*process {
			return slices.DeleteFunc(flatten(r.family.trees()), func(p *process) bool { return !p.isTerraform() })
		}
		if !r.ending && (diedOfInterrupt || len(terraform()) > 0) {
			r.catchUp() // the program's end can overtake this process's copy of Ctrl-C
		}
		if r.jobEnding {
			r.outlast(terraform, func(p *process) bool { return p.group == ownGroup() })
		}
	}

	result := Result{Code: status.ExitStatus(), Stopped: r.stop != nil && r.stop.heard, Interrupted: diedOfInterrupt && r.interrupted}
	if status.Signaled() {
		result.Code, result.Signaled = 128+int(status.Signal()), true
	}
	return result
}

// outlast passes signals on to the trees that look returns, until they hold no
// process that is awaited.
func (r *relay) outlast(look func() []*process, awaited func(*process) bool) {
	for polls := 1; ; polls++ {
		r.survivors = look()
		all := flatten(r.survivors)
		i := slices.IndexFunc(all, awaited)
		if i < 0 {
			return
		}
		if polls == int(2*time.Second/pollInterval) {
			r.spec.Say(fmt.Sprintf("waiting for %s (process %d) to end", all[i].name, all[i].pid))
		}
		select {
		case sig := <-r.spec.Signals:
			r.pass(sig)
		case <-time.After(pollInterval):
		}
	}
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

func (s Signals) drain() (signals []os.Signal) {
	for len(s) > 0 {
		signals = append(signals, <-s)
	}
	return signals
}
