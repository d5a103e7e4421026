package config

import (
	"runtime"

	"github.com/credfresh/credfresh/cli/credfresh/internal/words"
	"github.com/credfresh/credfresh/internal/pattern"
)

var plainPath = pattern.Lazy(`^[\w./-]+$`)

// loginCommand returns what a person types to log in. They may do so in another
// terminal, with another folder and none of this one's variables.
func loginCommand(name, path string) string {
	command := "credfresh login " + name
	switch usual, _ := defaultPath(); {
	case path == usual:
		return command
	case runtime.GOOS == "windows":
		path = `"` + path + `"`
	case !plainPath().MatchString(path):
		path = words.Quote(path)
	}
	return command + " --config " + path
}
