//go:build unix

package child

import (
	"bytes"
	"crypto/rand"
	"os"
	"regexp"
	"slices"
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
	deaf          bool // it ignores SIGINT
	children      []*process
}

var (
	// Version managers and setup-terraform add to the name. Providers do not match.
	terraformName = regexp.MustCompile(`^(terraform|tofu)([-_.]?v?\d.*|[-.]bin|\.exe)?$`)
	shellName     = regexp.MustCompile(`^((a|ba|da|k|mk|z)?sh|busybox)\b`)
	makeName      = regexp.MustCompile(`^(g|gnu|b)?make$`)
)

func (p *process) isTerraform() bool { return terraformName.MatchString(p.name) }
func (p *process) isShell() bool     { return shellName.MatchString(p.executable()) }
func (p *process) isMake() bool      { return makeName.MatchString(p.name) }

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
	for _, p := range processes() {
		if p.pid == pid && p.parent == os.Getpid() {
			f.known[p.processID], f.groups[p.group] = true, true
			return true
		}
	}
	return false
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
	trees := f.eldest(slices.DeleteFunc(all, func(p *process) bool { return byPID[p.parent] != nil && p.parent != p.pid }))
	for _, p := range flatten(trees) {
		f.known[p.processID] = true
		if p.isTerraform() {
			f.groups[p.group] = true
		}
	}
	return f.withoutDaemons(trees)
}

// eldest returns the first member on each line of descent from trees.
func (f *family) eldest(trees []*process) (members []*process) {
	for _, p := range trees {
		if f.known[p.processID] || (f.groups[p.group] || p.isTerraform()) && bytes.Contains(p.environment(), []byte(f.mark)) {
			members = append(members, p)
		} else {
			members = append(members, f.eldest(p.children)...)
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
