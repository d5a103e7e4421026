// Package workspace holds the files that a run makes, and clears them up at its end.
package workspace

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
)

// A Workspace is a private folder, made at first use, and a list of files
// elsewhere. The zero value is ready. Its fields are exported so that it can be
// handed to the process that clears up if this one is killed.
type Workspace struct {
	Folder  string   `json:",omitempty"`
	Copies  []Copy   `json:",omitempty"`
	Outside []string `json:",omitempty"`

	janitor io.WriteCloser
}

// A Copy stands in for a file of the user's, so a program may save something in it.
type Copy struct {
	Path, Original string
	Sum            []byte
}

// Path returns the path of name, which may have folders in it, in the private folder. It makes those folders.
func (w *Workspace) Path(name string) (string, error) {
	if w.Folder == "" {
		folder, err := os.MkdirTemp("", "credfresh-")
		if err == nil {
			folder, err = filepath.Abs(folder) // the program may change its folder
		}
		if err != nil {
			return "", fmt.Errorf("cannot make a private folder: %w", err)
		}
		w.Folder = folder
	}
	path := filepath.Join(w.Folder, name)
	return path, os.MkdirAll(filepath.Dir(path), 0o700)
}

// Write makes a private file, and returns its path.
func (w *Workspace) Write(name string, content []byte) (string, error) {
	path, err := w.Path(name)
	if err == nil {
		err = os.WriteFile(path, content, 0o600)
	}
	return path, err
}

// WriteCopy is Write for a file that stands in for original. If a program changes it, it is kept and named.
func (w *Workspace) WriteCopy(name string, content []byte, original string) (string, error) {
	path, err := w.Write(name, content)
	if err == nil {
		sum := sha256.Sum256(content)
		w.Copies = append(w.Copies, Copy{path, original, sum[:]})
	}
	return path, err
}

// RemoveAtEnd adds a file outside the private folder.
func (w *Workspace) RemoveAtEnd(path string) { w.Outside = append(w.Outside, path) }

// Clear removes everything but the copies that a program has changed.
func (w *Workspace) Clear() error {
	var errs []error
	for _, path := range w.Outside {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	var kept []string
	for _, c := range w.Copies {
		content, err := os.ReadFile(c.Path)
		if sum := sha256.Sum256(content); errors.Is(err, fs.ErrNotExist) || err == nil && slices.Equal(sum[:], c.Sum) {
			continue
		}
		kept = append(kept, c.Path)
		_ = os.Chmod(c.Path, 0o600) // the folder is private in any case
		message.Say(fmt.Sprintf("move what you need from %s to %s\n  the program changed that private copy, so it has been kept", c.Path, c.Original))
	}
	if w.Folder != "" {
		errs = append(errs, removeExcept(w.Folder, kept))
	}
	w.dismissJanitor()
	*w = Workspace{}
	return errors.Join(errs...)
}

// removeExcept removes path and all below it, but for the kept files and their folders.
func removeExcept(path string, kept []string) error {
	if slices.Contains(kept, path) {
		return nil
	}
	if !slices.ContainsFunc(kept, func(file string) bool { return strings.HasPrefix(file, path+string(filepath.Separator)) }) {
		return os.RemoveAll(path)
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		err = errors.Join(err, removeExcept(filepath.Join(path, entry.Name()), kept))
	}
	return err
}
