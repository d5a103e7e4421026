package repocheck

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	root   = "../.."
	module = "github.com/credfresh/credfresh"
)

// goList runs "go list" at the root and returns the lines that it prints.
func goList(t *testing.T, args ...string) []string {
	t.Helper()
	files(t, ".go") // so that a cached result does not outlive a change
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list", "-C", root}, args...)...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// files returns the text of each file with the extension, by its path from the root.
func files(t *testing.T, ext string) map[string]string {
	t.Helper()
	texts, repo := map[string]string{}, os.DirFS(root)
	require.NoError(t, fs.WalkDir(repo, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" || entry.Name() == "node_modules":
			return fs.SkipDir
		case filepath.Ext(path) != ext:
			return nil
		}
		text, err := fs.ReadFile(repo, path)
		texts[path] = strings.ReplaceAll(string(text), "\r\n", "\n")
		return err
	}))
	require.NotEmpty(t, texts)
	return texts
}
