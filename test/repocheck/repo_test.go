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

// goList runs "go list" in a folder, given from the root, and returns the lines that it prints.
func goList(t *testing.T, dir string, args ...string) []string {
	t.Helper()
	files(t, ".go") // so that a cached result does not outlive a change
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list", "-C", filepath.Join(root, dir)}, args...)...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// published returns the folders of the modules that users import.
func published(t *testing.T) (dirs []string) {
	for file := range files(t, ".mod") {
		top, _, _ := strings.Cut(file, "/")
		if filepath.Base(file) == "go.mod" && top != "test" && top != "examples" && !strings.Contains(file, "/testdata/") {
			dirs = append(dirs, filepath.Dir(file))
		}
	}
	return dirs
}

// files returns the text of each file with the extension, by its path from the root.
func files(t *testing.T, ext string) map[string]string {
	t.Helper()
	texts, repo := map[string]string{}, os.DirFS(root)
	require.NoError(t, fs.WalkDir(repo, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules"):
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
