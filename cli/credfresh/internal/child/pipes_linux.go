package child

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// heldPipes keeps a reading end of each pipe that Terraform writes to. A signal to
// the whole job ends the tee or the script that reads it, and Terraform would then
// die at its next line of output, before it has saved its state.
type heldPipes map[string]*heldPipe // by name, such as pipe:[123]

type heldPipe struct {
	fd     int
	unread int // at the last look
}

// update holds the pipes of terraforms, and no others. ending says that the job has been told to end.
func (h heldPipes) update(terraforms []*process, ending bool) {
	var inUse []string
	for _, p := range terraforms {
		for _, stream := range []string{"fd/1", "fd/2"} {
			name, _ := os.Readlink(procPath(p.pid, stream))
			if inUse = append(inUse, name); h[name] == nil && strings.HasPrefix(name, "pipe:") {
				if fd, err := unix.Open(procPath(p.pid, stream), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
					h[name] = &heldPipe{fd: fd}
				}
			}
		}
	}
	for name, pipe := range h {
		const nearlyFull = 16 << 10
		unread, _ := unix.IoctlGetInt(pipe.fd, unix.TIOCINQ)
		stalled := unread >= nearlyFull && unread == pipe.unread
		switch pipe.unread = unread; {
		case !slices.Contains(inUse, name), stalled && !ending: // if its reader has left, Terraform now learns that, as it would without us
			_ = unix.Close(pipe.fd)
			delete(h, name)
		case stalled:
			_, _ = unix.Read(pipe.fd, make([]byte, unread)) // output is worth less than the state
		}
	}
}
