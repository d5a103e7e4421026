//go:build unix

package cli_test

import (
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/tokensource"
)

// secret is the token in each file of testdata/tokens.
const secret = "tok-4Xq9Lm2Zr7Vb1Nc8Kd3Wf6"

// sh returns a program that runs a shell script.
func sh(script string, env ...string) cli.Program {
	return cli.Program{Path: "sh", Args: []string{"-c", script}, Env: env}
}

// printing returns what Command makes of a command that prints stdout.
func printing(t *testing.T, stdout string, env ...string) (tokensource.Token[string], error) {
	t.Helper()
	return cli.Program{Path: "cat", Args: []string{writeFile(t, "stdout", stdout, 0o600)}, Env: env}.Source().Token(t.Context())
}

func writeFile(t *testing.T, name, content string, mode os.FileMode) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), mode))
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// A fakeTool stands first on PATH and records its arguments.
type fakeTool struct {
	t    *testing.T
	path string
}

func newFakeTool(t *testing.T, name string) fakeTool {
	t.Helper()
	path := writeFile(t, name, "#!/bin/sh\necho \"$*\" >>\"$0.calls\"\n. \"$0.script\"\n", 0o700)
	t.Setenv("PATH", filepath.Dir(path)+":"+os.Getenv("PATH"))
	tool := fakeTool{t, path}
	tool.runs("exit 1")
	return tool
}

func (f fakeTool) runs(script string) {
	require.NoError(f.t, os.WriteFile(f.path+".script", []byte(script), 0o600))
}

func (f fakeTool) prints(stdout string) { f.runs("cat <<'END'\n" + stdout + "\nEND\n") }
func (f fakeTool) fails(stderr string)  { f.runs("cat >&2 <<'END'\n" + stderr + "\nEND\nexit 1") }

func (f fakeTool) calls() []string {
	return strings.Split(strings.TrimSpace(readFile(f.t, f.path+".calls")), "\n")
}

func fetch(t *testing.T, source tokensource.Source[string]) tokensource.Token[string] {
	t.Helper()
	token, err := source.Token(t.Context())
	require.NoError(t, err)
	return token
}

func jwt(claims string) string {
	return "eyJhbGciOiJub25lIn0." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
}

func classOf(err error) string {
	switch {
	case err == nil:
		return "success"
	case errors.Is(err, tokensource.ErrExpiredToken):
		return "ended"
	case tokensource.IsFatal(err):
		return "permanent"
	default:
		return "transient"
	}
}

func requireFailure(t *testing.T, err error, class, says string) {
	t.Helper()
	require.Equal(t, class, classOf(err), "%v", err)
	require.ErrorContains(t, err, says)
}
