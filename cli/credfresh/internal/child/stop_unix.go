//go:build unix

package child

import "golang.org/x/sys/unix"

// A stop gives each member of a family one SIGINT, as Ctrl-C does.
//
// Unlike Ctrl-C it lets Terraform go first. Terraform abandons its state at a
// second interrupt, which terragrunt or a script's trap would forward, and dies
// if a tee that reads its output does. So these get theirs once it has ended.
// A shell is paused until then, or it would begin its next step.
type stop struct {
	states map[processID]stopState
	begun  bool
	heard  bool // some process that heeds SIGINT has been sent it
}

type stopState int

const (
	spared stopState = iota // it needs no interrupt
	due                     // its interrupt is still to come
	paused                  // due, and stopped until then
	told
)

func newStop() *stop { return &stop{states: map[processID]stopState{}} }

// advance interrupts those whose turn has come. Call it until all have ended.
func (s *stop) advance(trees []*process) {
	for _, p := range trees {
		s.visit(p, !s.begun, false)
	}
	s.begun = true
}

// visit deals with p and its descendants. What a process starts after its
// interrupt is its cleaning up, and is spared. A new Terraform is not, since
// bash goes on to its next step if the last one handled the interrupt.
func (s *stop) visit(p *process, parentDue, held bool) {
	state, seen := s.states[p.processID]
	if !seen && parentDue || state == spared && p.isTerraform() {
		state = due
	}
	s.states[p.processID] = state
	owed := state == due || state == paused

	switch {
	case !owed || held:
	case p.runsTerraform() && p.isShell() && canPause:
		held = true // for the rest of a pipeline
		if !p.readsOutputOf(flatten(p.children)) {
			s.states[p.processID] = paused
			_ = unix.Kill(p.pid, unix.SIGSTOP) // each time, since fg undoes it
		}
	case p.runsTerraform() && !p.isShell() && !p.isMake(): // make forwards no SIGINT
	case p.isTerraform() && p.deaf: // it was started with "&", and has no handler yet
		held = true
	default:
		s.interrupt(p)
	}
	for _, child := range p.children {
		s.visit(child, owed, held && !child.hasTerraform())
	}
}

func (s *stop) interrupt(p *process) {
	if unix.Kill(p.pid, unix.SIGINT) == nil && !p.deaf {
		s.heard = true
	}
	if s.states[p.processID] == paused {
		_ = unix.Kill(p.pid, unix.SIGCONT) // it may have ended
	}
	s.states[p.processID] = told
}
