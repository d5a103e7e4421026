package child

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// processes lists those that are alive. Any of them may end while it is read.
func processes() (all []*process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p := lookUp(pid); p != nil {
				all = append(all, p)
			}
		}
	}
	return all
}

// lookUp returns nil for a process that has ended.
func lookUp(pid int) *process {
	stat, _ := os.ReadFile(procPath(pid, "stat"))
	return parseStat(pid, string(stat))
}

// parseStat reads the line that proc_pid_stat(5) describes. The name in it may
// hold spaces and brackets.
func parseStat(pid int, stat string) *process {
	const state, parent, group, born, ignored = 0, 1, 2, 19, 30 // counted from the name's end
	open, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	if open < 0 || end < open || len(fields) <= ignored || fields[state] == "Z" {
		return nil
	}
	number := func(field int) int64 {
		n, _ := strconv.ParseInt(fields[field], 10, 64)
		return n
	}
	return &process{
		processID: processID{pid, number(born)},
		parent:    int(number(parent)),
		group:     int(number(group)),
		name:      stat[open+1 : end],
		ignored:   uint64(number(ignored)),
		stopped:   fields[state] == "T",
	}
}

func procPath(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

func (p *process) environment() []byte {
	text, _ := os.ReadFile(procPath(p.pid, "environ"))
	return text
}

// arguments returns those after the program's name.
func (p *process) arguments() []string {
	text, _ := os.ReadFile(procPath(p.pid, "cmdline"))
	return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")[1:]
}

// hasKeyboard reports whether p's input is a terminal.
func (p *process) hasKeyboard() bool {
	input, _ := os.Readlink(procPath(p.pid, "fd/0"))
	return strings.HasPrefix(input, "/dev/pts/") || strings.HasPrefix(input, "/dev/tty")
}

// script returns a shell's arguments, and the text of the file that it runs.
func (p *process) script() []byte {
	text, _ := os.ReadFile(procPath(p.pid, "cmdline"))
	for _, fd := range []string{"255", "10", "11"} { // where bash, dash and zsh keep it open
		path := procPath(p.pid, "fd/"+fd)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() <= 1<<20 {
			file, _ := os.ReadFile(path)
			text = append(append(text, '\n'), file...)
		}
	}
	return text
}

// executable differs from the name for a script, which is named after its file.
func (p *process) executable() string {
	path, _ := os.Readlink(procPath(p.pid, "exe"))
	return filepath.Base(path)
}

// readsOutputOf reports whether p holds a pipe that is the output of one of
// others, as a shell does during $(...).
func (p *process) readsOutputOf(others []*process) bool {
	entries, _ := os.ReadDir(procPath(p.pid, "fd"))
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		pipe, _ := os.Readlink(procPath(p.pid, "fd/"+entry.Name()))
		info, err := entry.Info() // the link's mode is that of the open file
		if err != nil || info.Mode()&0o400 == 0 || !strings.HasPrefix(pipe, "pipe:") {
			return false
		}
		return slices.ContainsFunc(others, func(other *process) bool {
			output, _ := os.Readlink(procPath(other.pid, "fd/1"))
			return output == pipe
		})
	})
}

// lock takes a lock that stands for p, or reports that somebody has. It is on a file of p's own,
// which needs no folder to agree on, and which other users cannot open. release is nil without the lock.
func (p *process) lock() (release func(), taken bool) {
	fd, err := unix.Open(procPath(p.pid, "environ"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, false
	}
	release = func() { _ = unix.Close(fd) } // nothing was written
	if err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); err != nil {
		release()
		return nil, errors.Is(err, unix.EWOULDBLOCK)
	}
	return release, false
}
