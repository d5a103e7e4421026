package share_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/internal/storetest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
)

// valueFile returns the path of the one value in folder.
func valueFile(t *testing.T, folder string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(folder, "*.value"))
	require.NoError(t, err)
	require.Len(t, paths, 1)
	return paths[0]
}

func needUnixModes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
}

func TestDirConforms(t *testing.T) {
	parent := t.TempDir()
	storetest.Run(t, func() share.Store { return share.Dir(filepath.Join(parent, "tokens")) })

	outside, err := os.ReadDir(parent)
	require.NoError(t, err)
	assert.Len(t, outside, 1, "no key reaches outside the folder")
}

func TestDirIsPrivate(t *testing.T) {
	needUnixModes(t)
	folder := filepath.Join(t.TempDir(), "new", "tokens")
	storetest.Set(t, share.Dir(folder), "key", "first")
	require.NoError(t, os.Chmod(valueFile(t, folder), 0o644))
	storetest.Set(t, share.Dir(folder), "key", "second")

	files, err := filepath.Glob(filepath.Join(folder, "*"))
	require.NoError(t, err)
	assert.Len(t, files, 2)
	for _, path := range append(files, folder) {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, path)
	}
}

func TestDirRefusesAFolderThatAnybodyCanWriteTo(t *testing.T) {
	needUnixModes(t)
	folder := t.TempDir()
	require.NoError(t, os.Chmod(folder, 0o777))
	err := share.Dir(folder).Update(t.Context(), "key", storetest.To("value"))
	assert.ErrorContains(t, err, "every user can write to "+folder)
	assert.True(t, tokensource.IsFatal(err))

	_, err = share.Source(fixed(tokensource.Token[string]{Value: "token"}), share.Dir(folder), "key").Token(t.Context())
	assert.ErrorContains(t, err, "every user can write to "+folder)

	storetest.Set(t, share.Dir(filepath.Join(folder, "mine")), "key", "value")
}

func TestDirRefusesAnEmptyPath(t *testing.T) {
	err := share.Dir("").Update(t.Context(), "key", storetest.To("value"))
	assert.ErrorContains(t, err, "empty path")
	assert.True(t, tokensource.IsFatal(err))
}

func TestDirStaysPutWhenTheProcessMoves(t *testing.T) {
	t.Chdir(t.TempDir())
	store := share.Dir("tokens")
	storetest.Set(t, store, "key", "value")
	t.Chdir(t.TempDir())
	assert.Equal(t, "value", storetest.Get(t, store, "key"))
}

func TestDirClearsTheDraftOfAKilledWriter(t *testing.T) {
	for _, next := range []string{"second", ""} {
		folder := t.TempDir()
		store := share.Dir(folder)
		storetest.Set(t, store, "key", "first")
		draft := valueFile(t, folder) + ".new"
		require.NoError(t, os.WriteFile(draft, []byte("half of a val"), 0o600))

		assert.Equal(t, "first", storetest.Get(t, store, "key"))
		storetest.Set(t, store, "key", next)
		assert.Equal(t, next, storetest.Get(t, store, "key"))
		assert.NoFileExists(t, draft)
	}
}

func TestDirKeepsTheOldValueIfAWriteFails(t *testing.T) {
	folder := t.TempDir()
	store := share.Dir(folder)
	storetest.Set(t, store, "key", "first")
	require.NoError(t, os.MkdirAll(filepath.Join(valueFile(t, folder)+".new", "in the way"), 0o700))

	err := store.Update(t.Context(), "key", storetest.To("second"))
	require.ErrorContains(t, err, `saving "key"`)
	assert.False(t, tokensource.IsFatal(err))
	assert.Equal(t, "first", storetest.Get(t, store, "key"), "reading writes nothing")
}

func TestDirRefusesAHugeFileAndNamesIt(t *testing.T) {
	folder := t.TempDir()
	storetest.Set(t, share.Dir(folder), "key", "value")
	path := valueFile(t, folder)
	require.NoError(t, os.Truncate(path, 64<<20))

	err := share.Dir(folder).Update(t.Context(), "key", storetest.To("next"))
	assert.ErrorContains(t, err, `"key" in `+folder+": the value is larger than the limit of 1 MiB")
	assert.Equal(t, filepath.Base(path), redact.Text(filepath.Base(path)), "the name is not mistaken for a secret")

	storetest.Set(t, share.Dir(folder), "key", "")
	assert.NoFileExists(t, path)
}
