// Package mirror makes a private folder show the entries of a tool's own, all but a few.
package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
)

// A Mirror is a private folder that stands in for one of the user's. Both paths are absolute.
type Mirror struct {
	Tool              string // for messages
	Private, Original string

	IsPrivate    func(name string) bool // reports whether an entry is neither linked nor kept
	WorthCopying []string               // the folders that are copied if they cannot be linked
}

// Link makes the entries of the user's folder show in the private one.
func (m Mirror) Link() error {
	entries, err := os.ReadDir(m.Original)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !m.IsPrivate(entry.Name()) {
			err = errors.Join(err, m.link(filepath.Join(m.Original, entry.Name()), filepath.Join(m.Private, entry.Name())))
		}
	}
	return err
}

// link falls back on a copy, since Windows lets few users make symbolic links.
func (m Mirror) link(target, path string) error {
	if info, err := os.Stat(target); err != nil || !info.IsDir() {
		return LinkFile(target, path)
	}
	if os.Symlink(target, path) == nil || !slices.Contains(m.WorthCopying, filepath.Base(target)) {
		return nil // Docker Desktop keeps gigabytes in the others
	}
	return os.CopyFS(path, os.DirFS(target))
}

// LinkFile makes path a link to the file target, or else a copy of it.
func LinkFile(target, path string) error {
	if os.Symlink(target, path) == nil || os.Link(target, path) == nil {
		return nil
	}
	content, err := os.ReadFile(target)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o700) //nolint:gosec // it may be the helper
}

// KeepNewFolders puts a new folder, such as that of Docker's first context, where it
// would have gone without us. There was no folder for a link to lead it there.
func (m Mirror) KeepNewFolders() {
	entries, _ := os.ReadDir(m.Private) // if the program has removed it, there is nothing to keep
	for _, entry := range entries {
		from, to := filepath.Join(m.Private, entry.Name()), filepath.Join(m.Original, entry.Name())
		if _, err := os.Lstat(to); err == nil || !entry.IsDir() || m.IsPrivate(entry.Name()) {
			continue
		}
		err := os.MkdirAll(m.Original, 0o700)
		if err == nil && os.Rename(from, to) != nil { // it may be on another disk
			if err = os.Mkdir(to, 0o700); err == nil {
				err = os.CopyFS(to, os.DirFS(from))
			}
		}
		if err != nil {
			message.Say(fmt.Sprintf("cannot keep what the program saved in %s's folder %s: %v", m.Tool, entry.Name(), err))
		}
	}
}
