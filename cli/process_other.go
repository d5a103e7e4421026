//go:build !unix && !windows

package cli

import "os/exec"

// prepare leaves cmd as it is: this system has no process groups to kill.
func prepare(*exec.Cmd, bool) error { return nil }
