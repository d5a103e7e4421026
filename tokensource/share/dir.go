package share

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/gofrs/flock"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share/internal/update"
)

// Dir returns a Store for the processes of one machine, which keeps each value
// in a file in the folder at path. The folder is made when first needed.
//
// Values are not encrypted. On Unix the files are private to the user, and a
// folder that everyone can write to is refused. On Windows they inherit the
// folder's permissions, so choose one under the user's profile.
//
// The lock is the operating system's, so a holder that is killed blocks
// nobody, and a value is replaced whole or not at all.
//
// A value is kept as it is in NAME.value, and written through NAME.value.new.
// The lock is NAME.lock, an empty file that stays when the key is deleted. NAME
// is up to 40 characters of the key, in lower case with a dash for each run of
// anything but ASCII letters and digits; an underscore; and the first 16 bytes
// of the key's SHA-256, in the digits a to p.
func Dir(path string) Store {
	if path == "" {
		return dir{err: tokensource.Permanent(errors.New("the store's folder has an empty path"))}
	}
	abs, err := filepath.Abs(path) // so that the store stays put if the process changes directory
	if runtime.GOOS == "windows" {
		return dir{abs, err} // a file that anybody has open cannot be replaced there, so readers take the lock too
	}
	return readableDir{dir{abs, err}}
}

type dir struct {
	path string
	err  error // why there is no path
}

func (d dir) String() string { return d.path }

func (d dir) Update(ctx context.Context, key string, change func(context.Context, []byte) ([]byte, error)) error {
	ctx, err := update.Begin(ctx, d.path, key)
	if err != nil {
		return err
	}
	if err := d.prepare(); err != nil {
		return err
	}
	base := filepath.Join(d.path, fileName(key))

	// The lock file is never removed, or two processes could each lock their own.
	lock := flock.New(base + ".lock")
	if err := update.Lock(ctx, lock.TryLock); err != nil {
		return fmt.Errorf("locking %q in %s: %w", key, d.path, err)
	}
	defer lock.Close()

	old, err := readValue(base + ".value")
	if errors.Is(err, update.ErrTooLarge) && update.Deletes(ctx, change) {
		return writeValue(base+".value", nil)
	} else if err != nil {
		return fmt.Errorf("reading %q: %w", key, err)
	}
	next, err := change(ctx, bytes.Clone(old))
	if err != nil || bytes.Equal(next, old) {
		return err
	}
	if err := writeValue(base+".value", next); err != nil {
		return fmt.Errorf("saving %q: %w", key, err)
	}
	return nil
}

// A readableDir can be read without the lock, since a value is replaced by a rename.
type readableDir struct{ dir }

func (d readableDir) ReadUnlocked(ctx context.Context, key string) ([]byte, error) {
	if _, err := update.Begin(ctx, d.path, key); err != nil {
		return nil, err
	}
	if err := d.prepare(); err != nil {
		return nil, err
	}
	value, err := readValue(filepath.Join(d.path, fileName(key)) + ".value")
	if err != nil {
		return nil, fmt.Errorf("reading %q: %w", key, err)
	}
	return value, nil
}

// prepare makes the folder, and refuses one where anybody could plant a token.
func (d dir) prepare() error {
	if d.err != nil {
		return d.err
	}
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(d.path)
	if err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o002 != 0 {
		return tokensource.Permanent(fmt.Errorf("every user can write to %s; keep tokens in a folder of your own, such as a new one inside it", d.path))
	}
	return err
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9]+`)

// fileName returns a name that shows a person the start of key and, whatever
// key holds, is safe and its own on every file system.
func fileName(key string) string {
	label := strings.Trim(unsafeInName.ReplaceAllString(strings.ToLower(key), "-"), "-")
	name := []byte(label[:min(len(label), 40)] + "_")
	// The hash is spelt in the letters a to p. In hexadecimal it would be taken
	// for a secret, and the path masked in errors.
	sum := sha256.Sum256([]byte(key))
	for _, b := range sum[:16] {
		name = append(name, 'a'+b>>4, 'a'+b&0xf)
	}
	return string(name)
}

func readValue(path string) ([]byte, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	value, err := io.ReadAll(io.LimitReader(f, update.MaxValue+1))
	if len(value) > update.MaxValue {
		return nil, fmt.Errorf("%s: %w", path, update.ErrTooLarge)
	}
	return value, err
}

// writeValue replaces the file at path, or removes it if value is empty. It
// needs the lock, which lets the draft have a fixed name: what a killed writer
// leaves behind is cleared by the next.
func writeValue(path string, value []byte) error {
	if len(value) > update.MaxValue {
		return update.ErrTooLarge
	}
	draft := path + ".new"
	_ = os.Remove(draft) // if one is left, creating it fails below
	if len(value) == 0 {
		return os.Remove(path)
	}
	f, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(value)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
		return err
	}
	// This makes the rename outlast a power cut. Not every system can do it, and
	// the new value is in place either way.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
	return nil
}
