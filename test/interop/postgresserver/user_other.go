//go:build !linux

package postgresserver

import "syscall"

// notRoot leaves the user as it is, so here the tests must not run as root.
func notRoot() *syscall.SysProcAttr { return nil }
