//go:build unix

package child

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// turn is for how long wrappers run in each pollInterval.
const turn = 25 * time.Millisecond

// A stop gives each member of a family one signal to end, much as Ctrl-C does.
//
// Unlike Ctrl-C it lets Terraform go first. Terraform abandons its state at a
// second interrupt, which terragrunt or a script's trap would forward, and dies
// if a tee that reads its output does. So these get theirs once it has ended.
//
// A wrapper is paused until then, or it would begin its next step. But Terraform
// may depend on it, to read its output or to serve it. So the two take turns:
// Terraform is paused while the wrapper runs, and can only end while that is paused.
type stop struct {
	states   map[processID]stopState
	deadline time.Time // after which only Terraform is waited for
	begun    bool
	heard    bool // some process has been sent a signal that it heeds

	// If a signal to this process began the stop, the program gets that one when its turn comes.
	program int
	signal  syscall.Signal
	// sparesCleanup says that the credentials are sound, so a Terraform that a trap starts may run.
	sparesCleanup bool

	wrappers []*process // those that need turns, as of the latest look
	claims   []func()   // each gives one up
}

type stopState int

const (
	spared     stopState = iota // it needs no signal
	due                         // its signal is still to come
	paused                      // due, and stopped until then
	restrained                  // told, and stopped until Terraform has ended, with no turns
	told
)

func newStop(deadline time.Time) *stop {
	return &stop{states: map[processID]stopState{}, deadline: deadline}
}

// afterSignal is for trees that have all had a signal. That leaves the shells which would
// go on to their next step, because Terraform has handled it, and the wrappers which would harm Terraform.
func (s *stop) afterSignal(trees []*process) {
	for _, p := range flatten(trees) {
		switch s.states[p.processID] = told; {
		case !p.runsTerraform():
		case p.isShell() && !p.trapsSIGINT():
			s.states[p.processID] = due
		case slices.ContainsFunc(terraforms(p.children), (*process).isInOtherGroup): // which only p can tell
		case strings.HasPrefix(p.name, "python") || p.name == "terragrunt": // after a delay, one kills its child and the other signals it again
			s.states[p.processID] = restrained
		}
	}
	s.begun = true
}

// advance signals those whose turn has come. Call it until all have ended.
func (s *stop) advance(trees []*process) {
	s.wrappers = nil
	interactive := slices.ContainsFunc(trees, (*process).hasInteractiveShell)
	for _, p := range trees {
		s.visit(p, !s.begun && (!interactive || p.hasTerraform()), false)
	}
	s.begun = true
	if s.wrappers != nil {
		s.resumeWrappersBriefly()
	}
}

// visit deals with p and its descendants. What a process starts after its
// signal is its cleaning up, and is spared. A new Terraform is not, if a credential is running out.
func (s *stop) visit(p *process, parentDue, held bool) {
	if p.hasInteractiveShell() {
		s.visitInteractiveShell(p)
		return
	}
	state, seen := s.states[p.processID]
	if !seen && parentDue || state == spared && p.isTerraform() && !s.sparesCleanup {
		state = due
	}
	s.states[p.processID] = state
	owed := state == due || state == paused

	switch shell := owed && p.isShell(); {
	case state == restrained && p.runsTerraform():
		_ = unix.Kill(p.pid, unix.SIGSTOP)
	case state == restrained:
		s.states[p.processID] = told
		defer resume(p)
	case !owed || held:
	case p.runsTerraform() && !stopsByItself(p), shell && s.awaitsStep(p):
		held = shell && p.runsTerraform() // for the rest of a pipeline
		s.pause(p)
		if !shell || p.readsOutputOf(flatten(p.children)) {
			s.wrappers = append(s.wrappers, p)
		}
	case p.isTerraform() && p.ignoresSIGINT(): // it was started with "&", and has no handler yet
		held = true
	default:
		s.tell(p, s.signalFor(p, shell))
		if state == paused {
			defer resume(p) // after its children, or it could see them stopped
		}
	}
	for _, child := range p.children {
		s.visit(child, owed, held && !child.hasTerraform())
	}
}

// visitInteractiveShell deals with an interactive shell, or what runs one. It lives on, and only Terraform's jobs are stopped.
func (s *stop) visitInteractiveShell(p *process) {
	if p.isInteractiveShell() && p.runsTerraform() {
		s.pause(p) // or it would take the terminal back from a job that is paused
		if !p.hasJobControl() {
			s.wrappers = append(s.wrappers, p) // PowerShell reads a pipeline's output itself
		}
	} else if s.states[p.processID] == paused {
		s.states[p.processID] = spared
		_ = unix.Kill(p.pid, unix.SIGINT) // which drops the rest of the line that was typed
		defer resume(p)
	}
	for _, child := range p.children {
		s.visit(child, child.hasTerraform(), false)
	}
}

// stopsByItself is true of make, which at SIGINT waits for its children, forwards nothing and begins no other step.
func stopsByItself(p *process) bool { return p.isMake() && !p.ignoresSIGINT() }

// awaitsStep reports whether a shell runs something that will end at an interrupt, perhaps after saving its work.
func (s *stop) awaitsStep(shell *process) bool {
	return time.Now().Before(s.deadline) && slices.ContainsFunc(shell.children, func(p *process) bool { return !p.ignoresSIGINT() })
}

// signalFor returns the signal that ends p. bash goes on after SIGINT if its last
// command handled that, so a script gets it only if it has a trap for it.
func (s *stop) signalFor(p *process, shell bool) syscall.Signal {
	switch wrapper := s.states[p.processID] == paused; {
	case p.isTerraform() || stopsByItself(p):
		return unix.SIGINT
	case p.pid == s.program && s.signal != unix.SIGINT:
		return s.signal
	case shell && !p.trapsSIGINT(), wrapper && p.ignoresSIGINT():
		return unix.SIGTERM
	default:
		return unix.SIGINT
	}
}

func (s *stop) tell(p *process, sig syscall.Signal) {
	s.states[p.processID] = told
	if p.isTerraform() && !s.claim(p) || unix.Kill(p.pid, sig) == nil && !p.ignores(sig) {
		s.heard = true
	}
}

// claim reports whether no other credfresh has interrupted p. One may run inside another, and both see it.
func (s *stop) claim(p *process) bool {
	release, taken := p.lock()
	if release != nil {
		s.claims = append(s.claims, release)
	}
	return !taken
}

func (s *stop) pause(p *process) {
	s.states[p.processID] = paused
	_ = unix.Kill(p.pid, unix.SIGSTOP) // each time, since fg undoes it
}

func resume(p *process) { _ = unix.Kill(p.pid, unix.SIGCONT) } // it may have ended

// resumeWrappersBriefly lets the wrappers run for a moment, while the steps that they wait for cannot end.
func (s *stop) resumeWrappersBriefly() {
	var steps []*process
	for _, wrapper := range s.wrappers {
		if wrapper.runsTerraform() {
			steps = append(steps, terraforms(wrapper.children)...)
		} else {
			steps = append(steps, wrapper.children...)
		}
	}
	steps = slices.DeleteFunc(steps, func(p *process) bool { return s.states[p.processID] == paused })
	if freeze(steps) {
		for _, p := range slices.Backward(s.wrappers) {
			resume(p)
		}
		time.Sleep(turn)
		freeze(s.wrappers)
	}
	for _, p := range steps {
		resume(p)
	}
}

// freeze pauses processes, waits a moment for that to take effect, and reports whether all are still alive.
func freeze(all []*process) (alive bool) {
	signalled := slices.DeleteFunc(slices.Clone(all), func(p *process) bool { return errors.Is(unix.Kill(p.pid, unix.SIGSTOP), unix.EPERM) })
	deadline := time.Now().Add(time.Second)
	for _, p := range signalled {
		for now := lookUp(p.pid); now == nil || !now.stopped && time.Now().Before(deadline); now = lookUp(p.pid) {
			if now == nil {
				return false
			}
			time.Sleep(time.Millisecond)
		}
	}
	return true
}

// isPausing reports whether any of trees is paused.
func (s *stop) isPausing(trees []*process) bool {
	return slices.ContainsFunc(flatten(trees), func(p *process) bool { return s.states[p.processID] == paused })
}

// close resumes whatever has left the family while it was paused, and gives up the claims.
func (s *stop) close() {
	for id, state := range s.states {
		if p := lookUp(id.pid); (state == paused || state == restrained) && p != nil && p.processID == id {
			resume(p)
		}
	}
	for _, release := range s.claims {
		release()
	}
}
