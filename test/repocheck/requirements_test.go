package repocheck

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Empty modules stand in for the two libraries, so that nothing is downloaded.
// The go command selects their versions all the same.
func TestImportingTheRootRaisesNeitherGoRedisNorOpenTelemetry(t *testing.T) {
	checkout, err := filepath.Abs(root)
	require.NoError(t, err)
	dir := t.TempDir()
	write := func(name, text string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	run := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Stderr = dir, t.Output()
		cmd.Env = append(os.Environ(), "GOWORK=off", "GOPROXY=off", "GOFLAGS=-mod=mod")
		out, err := cmd.Output()
		require.NoError(t, err)
		return strings.TrimSpace(string(out))
	}

	versions := map[string]string{"github.com/redis/go-redis/v9": "v9.7.0", "go.opentelemetry.io/otel": "v1.35.0", "go.opentelemetry.io/otel/metric": "v1.35.0"}
	manifest := fmt.Sprintf("module example.com/program\ngo 1.25.0\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, checkout)
	for path, version := range versions {
		write("stand-ins/"+path+"/go.mod", "module "+path+"\n")
		manifest += fmt.Sprintf("require %s %s\nreplace %[1]s => ./stand-ins/%[1]s\n", path, version)
	}
	files(t, ".mod") // so that a cached result does not outlive a change
	write("go.mod", manifest)
	write("go.sum", files(t, ".sum")["go.sum"])
	write("main.go", fmt.Sprintf("package main\nimport _ %q\nfunc main() {}\n", module+"/tokensource"))

	run("list", "-deps", ".")
	for path, version := range versions {
		assert.Equal(t, version, run("list", "-m", "-f", "{{.Version}}", path), path)
	}
}
