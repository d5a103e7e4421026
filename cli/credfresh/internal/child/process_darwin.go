package child

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// processes lists those that are alive.
func processes() (all []*process) {
	list, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range list {
		if p := processOf(&list[i]); p != nil {
			all = append(all, p)
		}
	}
	return all
}

// lookUp returns nil for a process that has ended.
func lookUp(pid int) *process {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return nil
	}
	return processOf(info)
}

func processOf(info *unix.KinfoProc) *process {
	const stopped, zombie = 4, 5 // SSTOP and SZOMB
	if info.Proc.P_stat == zombie {
		return nil
	}
	return &process{
		processID: processID{int(info.Proc.P_pid), info.Proc.P_starttime.Nano()},
		parent:    int(info.Eproc.Ppid),
		group:     int(info.Eproc.Pgid),
		name:      unix.ByteSliceToString(info.Proc.P_comm[:]),
		ignored:   uint64(info.Proc.P_sigignore),
		stopped:   info.Proc.P_stat == stopped,
	}
}

// script returns a shell's arguments, and the text of the file that they name, if that can be found from here.
func (p *process) script() []byte {
	text := p.environment()
	for word := range strings.SplitSeq(string(text), "\x00") {
		if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() && info.Size() <= 1<<20 && filepath.Base(word) != p.name {
			file, _ := os.ReadFile(word)
			return append(append(text, '\n'), file...)
		}
	}
	return text
}

func (p *process) environment() []byte {
	text, _ := unix.SysctlRaw("kern.procargs2", p.pid) // it follows the arguments
	return text
}

// arguments returns those after the program's name. Their count and the program's path come before it.
func (p *process) arguments() []string {
	text := p.environment()
	if len(text) < 4 {
		return nil
	}
	count := int(binary.NativeEndian.Uint32(text))
	words := strings.FieldsFunc(string(text[4:]), func(r rune) bool { return r == 0 })
	if count < 1 || len(words) <= count {
		return nil
	}
	return words[2 : count+1]
}

// hasKeyboard reports whether p has a controlling terminal. Its input cannot be seen from here.
func (p *process) hasKeyboard() bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", p.pid)
	return err == nil && info.Eproc.Tdev != -1
}

func (p *process) executable() string            { return p.name }
func (p *process) readsOutputOf([]*process) bool { return true }

// lock takes a lock that stands for p, or reports that this user has. It is a folder
// in /tmp, since two runs need not agree on TMPDIR. release is nil without the lock.
func (p *process) lock() (release func(), taken bool) {
	path := fmt.Sprintf("/tmp/credfresh-interrupted-%d-%d", p.pid, p.born)
	err := os.Mkdir(path, 0o700)
	if err == nil {
		return func() { _ = os.Remove(path) }, false // it is empty, and its name is never used again
	}
	var info unix.Stat_t
	return nil, errors.Is(err, fs.ErrExist) && unix.Lstat(path, &info) == nil && int(info.Uid) == os.Geteuid()
}
