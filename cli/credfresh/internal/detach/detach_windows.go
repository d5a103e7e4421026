package detach

import (
	"os"

	"golang.org/x/sys/windows"
)

func terminate(p *os.Process) { _ = p.Kill() } // it may have ended

// leave closes stdout last, because that is what lets the first process return.
func leave(null, log *os.File) error {
	streams := []*os.File{os.Stdin, os.Stderr, os.Stdout}
	os.Stdin, os.Stderr, os.Stdout = null, log, null
	for _, stream := range streams {
		_ = stream.Close() // a service may never have had it
	}
	_, _, _ = windows.NewLazySystemDLL("kernel32.dll").NewProc("FreeConsole").Call() // there may be none
	return nil
}
