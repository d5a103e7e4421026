package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
)

// appendLines adds lines that hold a secret to a file, which it makes private first.
// If they do not all fit, the file is left as it was.
func appendLines(path, lines string) (err error) {
	_, missing := os.Lstat(path)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, file.Close()); err != nil && errors.Is(missing, fs.ErrNotExist) {
			_ = os.Remove(path) // the first error says more
		}
	}()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	if !before.Mode().IsRegular() { // such as a pipe, which stores nothing
		_, err = file.WriteString(lines)
		return err
	}

	mode := before.Mode().Perm()
	if mode&0o077 != 0 && runtime.GOOS != "windows" {
		if err := file.Chmod(mode &^ 0o077); err != nil {
			return fmt.Errorf("others could read the secret in it, and it cannot be made private: %w", err)
		}
	}
	last := make([]byte, 1)
	if _, err := file.ReadAt(last, before.Size()-1); err == nil && last[0] != '\n' {
		lines = "\n" + lines
	}
	if _, err = file.WriteString(lines); err != nil && os.Truncate(path, before.Size()) == nil {
		_ = file.Chmod(mode) // the first error says more
	}
	return err
}
