//go:build unix

package child

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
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

// lookInterval is how often they are listed while a stop waits for Terraform to appear.
const lookInterval = 250 * time.Millisecond

// restInterval is how often they are listed at least, to find the pipes that Terraform writes to.
const restInterval = time.Second

// cancelPatience is how long a cancelled job's other steps may hold up the shells that run them,
// and how long those that a script began with "&" may hold up this process.
const cancelPatience = 10 * time.Second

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
	endings     int         // how many have told the job to end
	interrupted bool        // one was SIGINT
	signalled   []*process  // those that the latest of them is taken to have reached

	family    *family
	pipes     heldPipes
	requests  []Stop // those that wait for Terraform
	stop      *stop  // nil unless one is under way
	cause     error  // of that stop; nil if a signal began it
	ticks     <-chan time.Time
	survivors []*process // the roots of what is being waited for, after the program's end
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
	r := &relay{cmd: cmd, spec: spec, family: newFamily(), pipes: heldPipes{}, ticks: time.Tick(restInterval)}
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
	if r.spec.Stops != nil && !r.spec.OnlyTerraform && signal.Ignored(unix.SIGINT) {
		// A script's "&" did that. A shell that inherited it could not be stopped.
		r.spec.Signals.catch(unix.SIGINT)
	}
	r.ignored = slices.DeleteFunc(slices.Clone(relayed), func(sig os.Signal) bool { return !signal.Ignored(sig) })
	if err := r.cmd.Start(); err != nil {
		return err
	}
	r.family.adopt(r.cmd.Process.Pid)
	r.spec.Signals.catch(r.ignored...)
	// A probe that was older than the program would vouch for signals that the
	// program never got.
	r.probe = startProbe()
	r.deliver(r.early, nil)
	return nil
}

func (r *relay) job() Job { return Job{r.family.mark, ownGroup(), r.cmd.Process.Pid} }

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
			r.endings, r.interrupted = r.endings+1, r.interrupted || sig == unix.SIGINT
			if number, ok := sig.(syscall.Signal); ok && sig != unix.SIGQUIT && r.cancelTerraform(number, toJob) {
				continue
			}
		}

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

// cancelTerraform sees that a signal to end costs Terraform nothing, and reports whether it has
// dealt with the signal. Passed on, it would end a wrapper that leaves Terraform running, or kills it.
func (r *relay) cancelTerraform(sig syscall.Signal, toJob bool) bool {
	trees := r.family.trees()
	r.signalled = flatten(trees)
	switch {
	case slices.ContainsFunc(trees, (*process).hasInteractiveShell):
		r.signalled = slices.DeleteFunc(r.signalled, func(p *process) bool { return !toJob || p.isInOtherGroup() })
		return false
	case !slices.ContainsFunc(trees, (*process).hasTerraform):
		return false
	case r.stop != nil && toJob:
	case r.stop != nil && r.endings == 1:
		r.spec.Say("Terraform is already saving its state; another signal will make it abandon that")
	case r.stop != nil:
		for _, p := range terraforms(trees) {
			_ = unix.Kill(p.pid, sig) // it may have ended
		}
	case r.endings > 1, len(trees) == 1 && trees[0].isTerraform() && !trees[0].runsTerraform():
		return false
	case toJob && slices.ContainsFunc(trees, (*process).isInOtherGroup):
		return false
	default:
		r.stop, r.ticks = newStop(time.Now().Add(cancelPatience)), time.Tick(pollInterval)
		r.stop.program, r.stop.signal = r.cmd.Process.Pid, sig
		if toJob {
			r.stop.afterSignal(trees)
		}
		r.stop.advance(trees)
	}
	return true
}

// catchUp waits for this process's copy of a signal that the program may
// already have, so that endings is up to date.
func (r *relay) catchUp() {
	select {
	case sig := <-r.spec.Signals:
		r.pass(sig)
	case <-time.After(settle):
	}
}

func (r *relay) request(stop Stop) {
	r.requests = append(r.requests, stop)
	if r.stop == nil {
		r.ticks = time.Tick(lookInterval)
		r.tick()
	}
}

// tick begins a stop that is due, or takes one further. It returns the family.
func (r *relay) tick() []*process {
	began := time.Now()
	trees := r.family.trees()
	r.pipes.update(terraforms(trees), r.endings > 0 || r.stop != nil)
	r.requests = slices.DeleteFunc(r.requests, func(stop Stop) bool { return stop.Over != nil && stop.Over() })
	if r.stop == nil {
		if r.considerStop(trees); r.stop == nil && len(r.requests) == 0 {
			r.ticks = time.Tick(max(restInterval, min(200*time.Since(began), 10*restInterval))) // a host may have thousands of processes
		}
		return trees
	}
	r.stop.sparesCleanup = r.stop.signal != 0 && len(r.requests) == 0
	interactive := slices.ContainsFunc(trees, (*process).hasInteractiveShell) // first, since a shell that is resumed may exit
	r.stop.advance(trees)
	if interactive && len(terraforms(trees)) == 0 && !r.stop.isPausing(trees) {
		if r.stop.heard {
			r.spec.Say("stopped Terraform while it could still save its state")
		}
		r.stop.close()
		r.stop, r.spec.OnlyTerraform, r.ticks = nil, true, time.Tick(lookInterval)
	}
	return trees
}

func (r *relay) considerStop(trees []*process) {
	if len(r.requests) == 0 {
		return
	}
	unlisted := len(trees) == 0 && lookUp(os.Getpid()) == nil // this system does not list processes
	hasTerraform := slices.ContainsFunc(trees, (*process).hasTerraform) || unlisted && terraformName().MatchString(filepath.Base(r.cmd.Path))
	if r.spec.OnlyTerraform && !hasTerraform {
		return
	}
	if r.catchUp(); r.stop != nil || r.isEnding(trees) {
		return // what has been told to end gets no second interrupt
	}
	r.endings = 0 // the job has outlived those, so the next is its first
	r.stop, r.cause, r.ticks = newStop(r.requests[0].Expiry), r.requests[0].Cause, time.Tick(pollInterval)
	if unlisted {
		r.stop.heard = r.cmd.Process.Signal(unix.SIGINT) == nil
		return
	}
	trees = r.family.trees()
	r.stop.advance(trees)
	if !r.stop.heard && len(trees) > 0 && !r.stop.isPausing(trees) && len(terraforms(trees)) == 0 && !slices.ContainsFunc(trees, (*process).hasInteractiveShell) {
		r.spec.Say(fmt.Sprintf("cannot stop %s: it ignores interrupts, or belongs to another user", r.cmd.Args[0]))
	}
}

// isEnding reports whether the job is still acting on a signal to end. It has outlived
// the signal if no Terraform in it got that or, with no Terraform, if it has an interactive shell.
func (r *relay) isEnding(trees []*process) bool {
	if r.endings == 0 {
		return false
	}
	running := terraforms(trees)
	if len(running) == 0 {
		return !slices.ContainsFunc(trees, (*process).hasInteractiveShell)
	}
	return slices.ContainsFunc(running, func(p *process) bool {
		return slices.ContainsFunc(r.signalled, func(old *process) bool { return old.processID == p.processID })
	})
}

// finish is for when the program has ended. A script ends at a signal while
// what it started is still saving its work, and needs credentials for that.
func (r *relay) finish() Result {
	status, _ := r.cmd.ProcessState.Sys().(syscall.WaitStatus)
	diedOfInterrupt := status.Signaled() && status.Signal() == unix.SIGINT
	if r.endings == 0 && (diedOfInterrupt || len(r.spec.Signals) > 0 || !r.cmd.ProcessState.Success() && len(r.family.trees()) > 0) {
		r.catchUp() // the program's end can overtake this process's copy of Ctrl-C
	}
	if r.stop != nil || r.endings > 0 || status.Signaled() {
		r.waitForDescendants()
	}

	result := Result{Code: status.ExitStatus(), Interrupted: diedOfInterrupt && r.interrupted}
	if status.Signaled() {
		result.Code, result.Signaled = 128+int(status.Signal()), true
	}
	switch {
	case r.stop == nil:
	case r.stop.signal == 0 && r.stop.heard:
		result.Stopped = r.cause
	case r.stop.signal != 0 && (status.Signaled() || result.Code == 0):
		// Whichever signal the stop chose, it stood for this one. And terragrunt exits with 0 at a signal.
		result.Code, result.Interrupted = 128+int(r.stop.signal), r.stop.signal == unix.SIGINT
	}
	return result
}

// waitForDescendants passes signals on to them until all have ended. One that ignores
// interrupts, as a script's "&" has it do, is left after a deadline, or if the person insists.
func (r *relay) waitForDescendants() {
	before, deadline := r.endings, time.Now().Add(cancelPatience)
	awaited := func(p *process) bool {
		if r.stop != nil {
			deadline = r.stop.deadline
		}
		patient := r.endings == before && time.Now().Before(deadline)
		return patient || !p.ignoresSIGINT() || p.hasTerraform()
	}
	for polls := 1; ; polls++ {
		r.survivors = r.tick()
		all := flatten(r.survivors)
		i := slices.IndexFunc(all, awaited)
		if i < 0 {
			return
		}
		if polls == int(2*time.Second/pollInterval) {
			line := fmt.Sprintf("waiting for %s (process %d) to end", all[i].name, all[i].pid)
			if !slices.ContainsFunc(all, (*process).isTerraform) { // which a signal could cost its state
				line += "; a signal to credfresh is passed on"
			}
			r.spec.Say(line)
		}
		select {
		case sig := <-r.spec.Signals:
			r.pass(sig)
		case stop := <-r.spec.Stops:
			r.request(stop)
		case <-time.After(pollInterval):
		}
	}
}

// close leaves the handlers in place, so that a late signal cannot cut short
// the caller's cleaning up.
func (r *relay) close() {
	r.probe.dismiss()
	r.pipes.update(nil, false)
	if r.stop != nil {
		r.stop.close()
	}
}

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
