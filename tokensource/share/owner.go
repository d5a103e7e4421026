package share

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// An owner is a Unix user and group. The zero value is root.
type owner struct{ uid, gid int }

// userBehind returns the user whom root is acting for in the folder at path, as
// under sudo -E. That user's files are trusted, and root's become theirs. It
// returns the zero owner if this process acts for itself.
//
// A folder that its owner made in a place like /tmp could be anybody's trap
// for root's tokens, so it counts only if sudo names that owner.
func userBehind(path string) owner {
	if os.Geteuid() != 0 {
		return owner{}
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return owner{}
	}
	var user owner
	for inside := true; ; path, inside = filepath.Dir(path), false {
		info, err := os.Stat(path)
		if err != nil {
			return owner{}
		}
		current, _ := ownerOf(info)
		if inside {
			user = current
		}
		switch {
		case user.uid == 0:
			return owner{}
		case os.Getenv("SUDO_UID") == strconv.Itoa(user.uid):
			return user
		case everyoneCanWrite(info):
			return owner{}
		case current.uid == 0 || path == filepath.Dir(path):
			return user
		}
	}
}

func everyoneCanWrite(info fs.FileInfo) bool { return info.Mode().Perm()&0o002 != 0 }

// trusts reports whether a file was written by this process's user, by root or
// by user, whom root acts for.
func (user owner) trusts(file fs.FileInfo) bool {
	writer, known := ownerOf(file)
	return !known || writer.uid == 0 || writer.uid == os.Geteuid() || writer.uid == user.uid
}

// create makes a private file at path for user, and fails if there is one.
func (user owner) create(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil && user.uid != 0 {
		_ = f.Chown(user.uid, user.gid) // some mounts have no owners, and the value must be saved even so
	}
	return f, err
}

// makeFolder is [os.MkdirAll], except that what root makes in a user's folder is that user's.
func makeFolder(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return os.MkdirAll(path, 0o700)
	}
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	if user := userBehind(parent); user.uid != 0 {
		_ = os.Lchown(path, user.uid, user.gid) // as in create
	}
	return nil
}
