// Package examples_test runs each example as a reader would: by the command
// that its pages give, on the versions of its own go.mod.
package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

const root = "../../.."

// goRun matches a command that gives the example no arguments.
var goRun = regexp.MustCompile("(?m)go run (\\./examples/[\\w/-]+|-C examples/[\\w/-]+ \\.)(?:`| +#|$)")

// servers are the examples that run until they are stopped, and where they listen.
var servers = map[string]string{"-C examples/health .": "127.0.0.1:9464"}

func documented(t *testing.T) (commands []string) {
	for _, pattern := range []string{"README.md", "docs/*.md", "examples/*/*.md", "examples/*/*.go"} {
		pages, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		for _, page := range pages {
			text, err := os.ReadFile(page)
			require.NoError(t, err)
			for _, match := range goRun.FindAllSubmatch(text, -1) {
				commands = append(commands, string(match[1]))
			}
		}
	}
	slices.Sort(commands)
	return slices.Compact(commands)
}

func TestEachExampleRunsFromTheCommandThatItsPageGives(t *testing.T) {
	goTool := interop.Program(t, "go")
	commands := documented(t)
	require.Contains(t, commands, "./examples/poller")

	goSettings := []string{"GOWORK=off"} // for the example that builds the command
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		value, err := exec.CommandContext(t.Context(), goTool, "env", name).Output()
		require.NoError(t, err)
		goSettings = append(goSettings, name+"="+strings.TrimSpace(string(value)))
	}

	for _, command := range commands {
		t.Run(command, func(t *testing.T) {
			// "go run" would leave a server behind when it is killed, so this has it hand over the program.
			program := filepath.Join(t.TempDir(), "example")
			args := strings.Fields("run " + command)
			args = slices.Insert(args, len(args)-1, "-exec", `sh -c 'cp "$1" "$0"' `+program)
			build := exec.CommandContext(t.Context(), goTool, args...)
			build.Dir, build.Env = root, append(os.Environ(), "GOWORK=off")
			out, err := build.CombinedOutput()
			require.NoError(t, err, "%s", out)

			run := exec.CommandContext(t.Context(), program)
			run.Dir, run.Env = root, interop.Env(t, goSettings...)
			if addr, ok := servers[command]; ok {
				interop.Start(t, run)
				interop.WaitListening(t, addr)
				return
			}
			out, err = run.CombinedOutput()
			require.NoError(t, err, "%s", out)
			assert.NotEmpty(t, out)
		})
	}
}
