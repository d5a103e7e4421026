//go:build unix

package child

import (
	"bytes"
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A processID stays unique when a pid is used again.
type processID struct {
	pid  int
	born int64
}

// A process is one that was alive at the last look.
type process struct {
	processID
	parent, group int
	name          string
	ignored       uint64 // the signals that it ignores, with signal n as bit n-1
	stopped       bool
	children      []*process
}

var (
	shellNames = []string{"sh", "ash", "bash", "dash", "ksh", "ksh93", "mksh", "zsh", "fish", "csh", "tcsh", "busybox"}
	makeNames  = []string{"make", "gmake", "gnumake", "bmake"}
)

func (p *process) isTerraform() bool   { return terraformName().MatchString(p.name) }
func (p *process) isMake() bool        { return slices.Contains(makeNames, p.name) }
func (p *process) ignoresSIGINT() bool { return p.ignores(unix.SIGINT) }

func (p *process) isInOtherGroup() bool { return p.group != ownGroup() }

func (p *process) ignores(sig unix.Signal) bool { return p.ignored&(1<<(sig-1)) != 0 }

func (p *process) isShell() bool {
	name := p.executable()
	if end := strings.IndexAny(name, "-. "); end > 0 { // as in zsh-5.9, or "bash (deleted)"
		name = name[:end]
	}
	return slices.Contains(shellNames, name)
}

func (p *process) isInteractiveShell() bool { return p.hasJobControl() || p.isPowerShellPrompt() }

// hasJobControl knows such a shell because it leads a group and ignores the terminal's signals.
func (p *process) hasJobControl() bool {
	return p.group == p.pid && p.ignores(unix.SIGTTOU) && p.isShell()
}

// isPowerShellPrompt goes by the arguments, since PowerShell has no job control. Any but a switch may be a script or a command.
func (p *process) isPowerShellPrompt() bool {
	if p.name != "pwsh" || !p.hasKeyboard() {
		return false
	}
	for _, arg := range p.arguments() {
		if len(arg) < 2 || arg[0] != '-' {
			return false
		}
		if slices.Contains([]string{"-noe", "-noex", "-noexi", "-noexit"}, strings.ToLower(arg)) {
			break
		}
	}
	return true
}

// hasInteractiveShell reports whether a person is working in p, or in something that p runs.
func (p *process) hasInteractiveShell() bool {
	return p.isInteractiveShell() || slices.ContainsFunc(p.children, (*process).hasInteractiveShell)
}

// trapsSIGINT reports whether a shell's script has a trap for it. The system cannot
// tell, since bash catches that signal anyway while it waits for a command.
func (p *process) trapsSIGINT() bool {
	found, _ := regexp.Match(`(?im)(^|[\x00;&|({]|then|do)[ \t]*trap\s+('[^']*'|"(\\.|[^"])*"|\S+)[ \t\w]*[ \t]((SIG)?INT|2)\b`, p.script())
	return found
}

// runsTerraform reports whether Terraform is among p's descendants.
func (p *process) runsTerraform() bool {
	return slices.ContainsFunc(p.children, (*process).hasTerraform)
}

func (p *process) hasTerraform() bool { return p.isTerraform() || p.runsTerraform() }

// flatten returns trees and all their descendants.
func flatten(trees []*process) (all []*process) {
	for _, p := range trees {
		all = append(append(all, p), flatten(p.children)...)
	}
	return all
}

// A family finds the program and its descendants. They share a process group
// with this process and perhaps with its callers, so the group does not say who
// they are.
type family struct {
	mark   string // a variable that they inherit, by which an orphan is known
	known  map[processID]bool
	groups map[int]bool // those that Ctrl-C would reach, and Terraform's
}

func newFamily() *family {
	return &family{"CREDFRESH_JOB_" + rand.Text()[:8] + "=1", map[processID]bool{}, map[int]bool{ownGroup(): true}}
}

// adopt takes in the program, and reports whether the system lists it.
func (f *family) adopt(pid int) bool {
	p := lookUp(pid)
	if p != nil {
		f.known[p.processID], f.groups[p.group] = true, true
	}
	return p != nil
}

// trees returns the members whose parents are not members, with their
// descendants. It leaves out daemons, which have left the group to be spared
// Ctrl-C, but never Terraform, which timeout(1) moves to another.
func (f *family) trees() []*process {
	all := processes()
	byPID := map[int]*process{}
	for _, p := range all {
		byPID[p.pid] = p
	}
	for _, p := range all {
		if parent := byPID[p.parent]; parent != nil && parent != p {
			parent.children = append(parent.children, p)
		}
	}
	trees := f.rootProcesses(slices.DeleteFunc(all, func(p *process) bool { return byPID[p.parent] != nil && p.parent != p.pid }))
	clear(f.known) // of those that have ended
	for _, p := range flatten(trees) {
		f.known[p.processID] = true
		if p.isTerraform() || p.isInteractiveShell() && slices.Contains(trees, p) {
			f.groups[p.group] = true
		}
	}
	return f.withoutDaemons(trees)
}

// rootProcesses returns the first member on each line of descent from trees.
func (f *family) rootProcesses(trees []*process) (members []*process) {
	for _, p := range trees {
		if f.known[p.processID] || (f.groups[p.group] || p.isTerraform()) && bytes.Contains(p.environment(), []byte(f.mark)) {
			members = append(members, p)
		} else {
			members = append(members, f.rootProcesses(p.children)...)
		}
	}
	return members
}

func (f *family) withoutDaemons(trees []*process) []*process {
	return slices.DeleteFunc(trees, func(p *process) bool {
		p.children = f.withoutDaemons(p.children)
		return !f.groups[p.group] && !p.hasTerraform()
	})
}

// terraforms returns the Terraform processes among trees.
func terraforms(trees []*process) []*process {
	return slices.DeleteFunc(flatten(trees), func(p *process) bool { return !p.isTerraform() })
}

// Await is for a job whose credfresh has been killed. It resumes the processes
// that a stop had paused, and returns when all have ended.
func (j Job) Await() {
	if j.Mark == "" {
		return
	}
	f := &family{j.Mark, map[processID]bool{}, map[int]bool{j.Group: true}}
	f.adopt(j.PID)
	for _, p := range slices.Backward(flatten(f.trees())) {
		if p.stopped {
			_ = unix.Kill(p.pid, unix.SIGCONT) // it may have ended
		}
	}
	for wait := pollInterval; len(f.trees()) > 0; wait = min(2*wait, time.Second) {
		time.Sleep(wait)
	}
}
