package dockerconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
)

// linkEntries makes the contexts, plugins, builders and certificates in the user's folder show in the private one.
func linkEntries(folder, private string) error {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.Name() != configName {
			err = errors.Join(err, link(filepath.Join(folder, entry.Name()), filepath.Join(private, entry.Name())))
		}
	}
	return err
}

// link falls back on a copy, since Windows lets few users make symbolic links.
func link(target, path string) error {
	if os.Symlink(target, path) == nil || os.Link(target, path) == nil {
		return nil
	}
	if info, err := os.Stat(target); err == nil && info.IsDir() {
		if !slices.Contains([]string{"contexts", "cli-plugins", "buildx"}, info.Name()) {
			return nil // Docker Desktop keeps gigabytes here
		}
		return os.CopyFS(path, os.DirFS(target))
	}
	content, err := os.ReadFile(target)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o700) //nolint:gosec // it may be the helper
}

// keepNewFolders puts the user's first context, builder or signing key where it
// would have gone without us. There was no folder for a link to lead it there.
func keepNewFolders(private, folder string) {
	entries, _ := os.ReadDir(private) // if the program has removed it, there is nothing to keep
	for _, entry := range entries {
		from, to := filepath.Join(private, entry.Name()), filepath.Join(folder, entry.Name())
		if _, err := os.Lstat(to); err == nil || !entry.IsDir() {
			continue
		}
		err := os.MkdirAll(folder, 0o700)
		if err == nil && os.Rename(from, to) != nil { // it may be on another disk
			if err = os.Mkdir(to, 0o700); err == nil {
				err = os.CopyFS(to, os.DirFS(from))
			}
		}
		if err != nil {
			message.Say(fmt.Sprintf("cannot keep what the program saved in Docker's folder %s: %v", entry.Name(), err))
		}
	}
}
