package child

import "golang.org/x/sys/unix"

// canPause is false because nothing here shows which pipes a shell is reading.
const canPause = false

// processes lists those that are alive.
func processes() (all []*process) {
	const zombie = 5 // SZOMB
	list, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range list {
		if info := &list[i]; info.Proc.P_stat != zombie {
			all = append(all, &process{
				processID: processID{int(info.Proc.P_pid), info.Proc.P_starttime.Nano()},
				parent:    int(info.Eproc.Ppid),
				group:     int(info.Eproc.Pgid),
				name:      unix.ByteSliceToString(info.Proc.P_comm[:]),
				deaf:      info.Proc.P_sigignore&(1<<(unix.SIGINT-1)) != 0,
			})
		}
	}
	return all
}

func (p *process) environment() []byte {
	text, _ := unix.SysctlRaw("kern.procargs2", p.pid) // it follows the arguments
	return text
}

func (p *process) executable() string            { return p.name }
func (p *process) readsOutputOf([]*process) bool { return true }
