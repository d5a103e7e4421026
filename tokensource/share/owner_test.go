//go:build linux

package share_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/storetest"
	"github.com/credfresh/credfresh/tokensource/share"
)

const alice, bob = 61001, 61002

// giveTo makes user the owner of everything at path. Only root can.
func giveTo(t *testing.T, user int, path string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(path, func(path string, _ fs.DirEntry, _ error) error {
		if err := os.Lchown(path, user, user); err != nil || os.Geteuid() != 0 {
			t.Skip("only root can give a file away")
		}
		return nil
	}))
}

func ownerOf(t *testing.T, path string) int {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	return int(info.Sys().(*syscall.Stat_t).Uid)
}

func TestDirIgnoresAFileThatAnotherUserWrote(t *testing.T) {
	folder := t.TempDir()
	store := share.Dir(folder)
	storetest.Set(t, store, "key", "planted")
	giveTo(t, bob, valueFile(t, folder))

	assert.Empty(t, storetest.Get(t, store, "key"))
	value, err := store.(interface {
		ReadUnlocked(context.Context, string) ([]byte, error)
	}).ReadUnlocked(t.Context(), "key")
	require.NoError(t, err)
	assert.Empty(t, value)

	storetest.Set(t, store, "key", "mine")
	assert.Equal(t, "mine", storetest.Get(t, store, "key"))
}

func TestWhatRootWritesInAUsersFolderStaysTheirs(t *testing.T) {
	home := t.TempDir()
	store := share.Dir(filepath.Join(home, "app"))
	storetest.Set(t, store, "login", "first")
	giveTo(t, alice, home)

	assert.Equal(t, "first", storetest.Get(t, store, "login"))
	storetest.Set(t, store, "login", "rotated")
	storetest.Set(t, share.Dir(filepath.Join(home, "new", "folder")), "another", "value")
	require.NoError(t, filepath.WalkDir(home, func(path string, _ fs.DirEntry, err error) error {
		assert.Equal(t, alice, ownerOf(t, path), path)
		return err
	}))
}

func TestRootFollowsNoLinkInAUsersFolder(t *testing.T) {
	home, private := t.TempDir(), t.TempDir()
	storetest.Set(t, share.Dir(private), "key", "root's own")
	require.NoError(t, os.Symlink(valueFile(t, private), filepath.Join(home, filepath.Base(valueFile(t, private)))))
	giveTo(t, alice, home)
	assert.ErrorIs(t, share.Dir(home).Update(t.Context(), "key", storetest.To("next")), syscall.ELOOP)
}

func TestRootTrustsAFolderInAPublicPlaceOnlyUnderSudo(t *testing.T) {
	public := t.TempDir()
	require.NoError(t, os.Chmod(public, 0o777|os.ModeSticky))
	folder := filepath.Join(public, "tokens")
	store := share.Dir(folder)
	storetest.Set(t, store, "key", "bob's")
	giveTo(t, bob, folder)

	t.Setenv("SUDO_UID", strconv.Itoa(bob))
	assert.Equal(t, "bob's", storetest.Get(t, store, "key"))

	t.Setenv("SUDO_UID", "")
	assert.Empty(t, storetest.Get(t, store, "key"))
	storetest.Set(t, store, "key", "root's")
	assert.Zero(t, ownerOf(t, valueFile(t, folder)))
}
