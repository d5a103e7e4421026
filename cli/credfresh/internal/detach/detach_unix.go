//go:build unix

package detach

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func terminate(p *os.Process) { _ = p.Signal(unix.SIGTERM) } // it may have ended

// leave closes stdout last, because that is what lets the first process return.
func leave(null, log *os.File) error {
	defer null.Close()
	if _, err := unix.Setsid(); err != nil {
		return err
	}
	fd := int(null.Fd())
	return errors.Join(unix.Dup2(fd, unix.Stdin), unix.Dup2(int(log.Fd()), unix.Stderr), unix.Dup2(fd, unix.Stdout))
}
