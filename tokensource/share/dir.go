package share

import (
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
)

// Dir returns a Store for the processes of one machine, which keeps each value
// in a file in the folder at path. The folder is made when first needed.
//
// Values are not encrypted. On Unix the files are private to the user, a file
// that another user wrote is ignored unless it is root's, and a folder that
// everyone can write to is refused. On Windows they inherit the folder's
// permissions, so choose one under the user's profile.
//
// In a user's folder, root acts for that user: it reads their files, and what
// it writes stays theirs. Anybody can make a folder in a place like /tmp, so
// there it does so only for the user whom SUDO_UID names.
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
		return NewStore(dir{err: tokensource.Permanent(errors.New("the store's folder has an empty path"))})
	}
	abs, err := filepath.Abs(path) // so that the store stays put if the process changes directory
	if runtime.GOOS == "windows" {
		return NewStore(dir{abs, err}) // a file that anybody has open cannot be replaced there, so readers take the lock too
	}
	return NewStore(readableDir{dir{abs, err}})
}

type dir struct {
	path string
	err  error // why there is no path
}

func (d dir) String() string { return d.path }

func (d dir) TryLock(_ context.Context, key string) (Lock, error) {
	file, err := d.file(key)
	if err != nil {
		return nil, err
	}
	// The lock file is never removed, or two processes could each lock their own.
	path := filepath.Join(d.path, fileName(key)+".lock")
	if f, err := file.user.create(path); err == nil {
		_ = f.Close()
	}
	lock := flock.New(path)
	if locked, err := lock.TryLock(); !locked {
		return nil, err
	}
	return lockedFile{file, lock}, nil
}

// A readableDir can be read without the lock, since a value is replaced by a rename.
type readableDir struct{ dir }

func (d readableDir) ReadUnlocked(ctx context.Context, key string) ([]byte, error) {
	file, err := d.file(key)
	if err != nil {
		return nil, err
	}
	return file.Read(ctx)
}

// file makes the folder, and refuses one where anybody could delete a value.
func (d dir) file(key string) (valueFile, error) {
	if d.err != nil {
		return valueFile{}, d.err
	}
	if err := makeFolder(d.path); err != nil {
		return valueFile{}, err
	}
	info, err := os.Stat(d.path)
	if err == nil && runtime.GOOS != "windows" && everyoneCanWrite(info) {
		err = tokensource.Permanent(fmt.Errorf("every user can write to %s; keep tokens in a folder of your own, such as a new one inside it", d.path))
	}
	return valueFile{filepath.Join(d.path, fileName(key)+".value"), userBehind(d.path)}, err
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

// A valueFile is where one key's value is kept.
type valueFile struct {
	path string
	user owner // whom root is acting for, if anybody
}

func (v valueFile) Read(ctx context.Context) ([]byte, error) {
	flags := os.O_RDONLY
	if v.user.uid != 0 {
		flags |= noFollow // or the user could have root copy any file to them
	}
	f, err := os.OpenFile(v.path, flags, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !v.user.trusts(info) {
		tokensource.Logger(ctx).WarnContext(ctx, "credfresh: ignoring a stored value that another user wrote", "path", v.path)
		return nil, nil
	}
	return io.ReadAll(io.LimitReader(f, MaxValue+1))
}

type lockedFile struct {
	valueFile
	lock *flock.Flock
}

func (l lockedFile) Unlock(context.Context) { _ = l.lock.Close() }

// Write needs the lock, which lets the draft have a fixed name: what a killed
// writer leaves behind is cleared by the next.
func (l lockedFile) Write(_ context.Context, value []byte) error {
	draft := l.path + ".new"
	_ = os.Remove(draft) // if one is left, creating it fails below
	if len(value) == 0 {
		return os.Remove(l.path)
	}
	f, err := l.user.create(draft)
	if err != nil {
		return err
	}
	_, err = f.Write(value)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(draft, l.path)
	}
	if err != nil {
		_ = os.Remove(draft)
		return err
	}
	// This makes the rename outlast a power cut. Not every system can do it, and
	// the new value is in place either way.
	if folder, err := os.Open(filepath.Dir(l.path)); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
	return nil
}
