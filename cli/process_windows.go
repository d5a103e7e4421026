package cli

import (
	"context"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// prepare makes cancelling cmd kill its children too, and hands a batch file,
// such as az.cmd, to cmd.exe with quoting that cmd.exe understands.
func prepare(cmd *exec.Cmd, interactive bool) error {
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if !interactive {
		cmd.SysProcAttr.CreationFlags = windows.CREATE_NO_WINDOW
		cmd.Cancel = func() error {
			ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
			defer cancel()
			kill := exec.CommandContext(ctx, filepath.Join(system, "taskkill.exe"), "/t", "/f", "/pid", strconv.Itoa(cmd.Process.Pid))
			return kill.Run() // if this fails, WaitDelay kills the command itself
		}
	}

	// Only a lookup shows that "tools\az" means az.cmd, and only the absolute
	// path is free of the trailing dots and spaces that Windows ignores.
	path, err := exec.LookPath(cmd.Path)
	if err != nil {
		return nil // Start reports it
	}
	if path, err = filepath.Abs(path); err != nil || !isBatch(path) {
		return err
	}
	cmd.Path = filepath.Join(system, "cmd.exe")
	cmd.SysProcAttr.CmdLine, err = batchLine(path, cmd.Args[1:])
	return err
}
