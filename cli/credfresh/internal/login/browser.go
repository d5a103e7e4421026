package login

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/cli/credfresh/internal/words"
)

// A browser is a command that opens the address which takes the place of %s, or else follows it.
type browser []string

// findBrowser returns nil if there is none that the person could see.
func findBrowser() browser {
	var candidates []browser
	for _, entry := range filepath.SplitList(os.Getenv("BROWSER")) {
		command, _ := words.Split(entry) // a path need not be quoted
		candidates = append(candidates, browser{entry}, command)
	}
	switch remote := os.Getenv("SSH_CONNECTION") != ""; {
	case runtime.GOOS == "darwin" && !remote:
		candidates = append(candidates, browser{"open"})
	case runtime.GOOS == "windows" && !remote:
		candidates = append(candidates, browser{"rundll32", "url.dll,FileProtocolHandler"})
	case os.Getenv("WSL_DISTRO_NAME") != "":
		candidates = append(candidates, browser{"wslview"})
	}
	if os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "" {
		candidates = append(candidates, browser{"xdg-open"})
	}
	for _, candidate := range candidates {
		if len(candidate) == 0 {
			continue
		}
		if _, err := exec.LookPath(candidate[0]); err == nil {
			return candidate
		}
	}
	return nil
}

// open does not wait, since a browser that was not running yet outlasts the login. No shell sees the address.
func (b browser) open(address string, env []string, say func(string)) {
	var args []string
	for _, arg := range b[1:] {
		args = append(args, strings.ReplaceAll(arg, "%s", address))
	}
	if slices.Equal(args, b[1:]) {
		args = append(args, address)
	}
	cmd := exec.Command(b[0], args...)
	cmd.Env = env
	go func() {
		if err := cmd.Run(); err != nil {
			say(fmt.Sprintf("the browser %s failed (%v); open the address yourself, or try --device", b[0], err))
		}
	}()
}
