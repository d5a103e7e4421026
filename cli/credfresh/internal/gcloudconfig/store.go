package gcloudconfig

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// What gcloud writes when it stores a login.
const (
	loginsFile   = "credentials.db"
	tokensFile   = "access_tokens.db"   // a cache, which changes with any use
	legacyFolder = "legacy_credentials" // a folder for each account, which gsutil and bq read
)

// inStore reports whether an entry of gcloud's folder belongs to the store, as a database's journal does too.
func inStore(name string) bool {
	return slices.ContainsFunc([]string{loginsFile, tokensFile, legacyFolder}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// A store is the content of those files, by their paths with slashes.
type store map[string][]byte

// readStore includes any journal, so that a database which gcloud is writing counts as changed.
func readStore(dir string) store {
	entries, _ := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if inStore(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return readEntries(dir, names...)
}

// readEntries skips what cannot be read, as gcloud could not read it either.
func readEntries(dir string, names ...string) store {
	files, folder := store{}, os.DirFS(dir)
	for _, name := range names {
		_ = fs.WalkDir(folder, name, func(file string, _ fs.DirEntry, _ error) error {
			if content, err := fs.ReadFile(folder, file); err == nil {
				files[file] = content
			}
			return nil
		})
	}
	return files
}

// write turns dir, which holds old, into one that holds s.
func (s store) write(dir string, old store) error {
	for name, content := range s {
		if previous, ok := old[name]; !ok || !bytes.Equal(previous, content) {
			if err := overwrite(filepath.Join(dir, name), content); err != nil {
				return err
			}
		}
	}
	for name := range old {
		if _, kept := s[name]; !kept && name != tokensFile {
			if err := os.Remove(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// overwrite writes in place, as gcloud does, so that the file keeps its owner and its links.
// It grows the file first, so that a full disk leaves the old content there.
func overwrite(file string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	size, err := f.Seek(0, io.SeekEnd)
	if err == nil && size < int64(len(content)) {
		if _, err = f.Write(content[size:]); err != nil {
			_ = f.Truncate(size) // the first error says more
		}
	}
	if err == nil {
		_, err = f.WriteAt(content, 0)
	}
	if err == nil {
		err = f.Truncate(int64(len(content)))
	}
	return errors.Join(err, f.Close())
}

// relocate corrects the full path by which gsutil's settings name a service account's key.
func (s store) relocate(from, to string) {
	for name, content := range s {
		if path.Base(name) == ".boto" {
			s[name] = bytes.ReplaceAll(content, []byte(from), []byte(to))
		}
	}
}

func (s store) hasSameLogins(other store) bool {
	a, b := maps.Clone(s), maps.Clone(other)
	delete(a, tokensFile)
	delete(b, tokensFile)
	return maps.EqualFunc(a, b, bytes.Equal)
}

func (s store) mentions(text string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s)), func(content []byte) bool { return bytes.Contains(content, []byte(text)) })
}

// accountsNewSince lists the accounts whose login is not the one in old, and does not mention marker.
func (s store) accountsNewSince(old store, marker string) []string {
	return s.accounts(func(name string) bool {
		return !bytes.Equal(s[name], old[name]) && !bytes.Contains(s[name], []byte(marker))
	})
}

func (s store) accountsGoneSince(old store) []string {
	return old.accounts(func(name string) bool { return s[name] == nil })
}

// accounts lists those whose file of credentials matches.
func (s store) accounts(matches func(name string) bool) (accounts []string) {
	for name := range s {
		if path.Base(name) == "adc.json" && matches(name) {
			accounts = append(accounts, path.Base(path.Dir(name)))
		}
	}
	slices.Sort(accounts)
	return accounts
}
