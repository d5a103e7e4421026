// Package terminal tells whether a person could be asked something.
package terminal

import (
	"os"
	"runtime"
)

// Present reports whether this process has a controlling terminal, wherever its
// standard streams lead.
func Present() bool {
	name := "/dev/tty"
	if runtime.GOOS == "windows" {
		name = "CONIN$"
	}
	terminal, err := os.Open(name)
	return err == nil && terminal.Close() == nil
}
