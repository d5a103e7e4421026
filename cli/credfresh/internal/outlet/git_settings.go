package outlet

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/internal/input"
)

// useHelper begins with an empty helper, which drops the others. They would be asked
// first, and would be given our token to store. Git LFS matches a path only with useHttpPath.
func useHelper(address, helper string) string {
	return fmt.Sprintf("[credential %s]\nhelper =\nhelper = %s\nuseHttpPath = true\n", gitQuote(address), gitQuote(helper)) + cancelHeaders(address)
}

// cancelHeaders is for the header that CI leaves in a checkout, which would outrank any helper.
func cancelHeaders(address string) string {
	return fmt.Sprintf("[http %s]\nextraHeader =\n", gitQuote(address))
}

// outrankNetrc keeps curl from answering the server with a login from .netrc before git has asked
// any helper. From 2.46 on, git can ask first. An older one can give curl an empty login, which is refused.
func outrankNetrc(address string) string {
	return fmt.Sprintf("[http %s]\nproactiveAuth = basic\nemptyAuth = true\n", gitQuote(address))
}

func gitQuote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}

// mayBeInNetrc reports whether curl may find a login for a place. A wrong yes costs a request at most.
func mayBeInNetrc(env childenv.Env, place string) bool {
	u, _ := url.Parse(place) // gitPlace made it
	home, _ := os.UserHomeDir()
	for _, path := range []string{env.Get("NETRC"), filepath.Join(home, ".netrc"), filepath.Join(home, "_netrc")} {
		content, _ := input.ReadFile(path) // few people have one
		if text := strings.ToLower(input.Text(content)); strings.Contains(text, u.Hostname()) || slices.Contains(strings.Fields(text), "default") {
			return true
		}
	}
	return false
}

// gitURLs are those that git's settings name, in the working folder.
type gitURLs struct {
	withHeaders []string
	all         []string // those, and the remotes, submodules and targets of insteadOf
}

// askGitForURLs runs git in the program's environment, in which the URL ours has an extraHeader.
func askGitForURLs(ctx context.Context, env childenv.Env, ours string) (urls gitURLs, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	env = slices.Clone(env)
	env.Unset("GIT_CONFIG") // with it, this one command would read no other file
	cmd := exec.CommandContext(ctx, "git", "config", "--null", "--get-regexp", `^(http\..+\.extraheader|url\..+insteadof|(remote|submodule)\..+url)$`)
	cmd.Env, cmd.WaitDelay = env, time.Second
	settings, _ := cmd.Output()
	if code := cmd.ProcessState.ExitCode(); code != 0 && code != 1 { // 1 means that there are none
		return urls, nil // the program may bring its own git, and a broken one will say so itself
	}
	for entry := range strings.SplitSeq(string(settings), "\x00") {
		name, value, _ := strings.Cut(entry, "\n")
		section, rest, _ := strings.Cut(name, ".")
		switch subsection := rest[:max(strings.LastIndex(rest, "."), 0)]; section {
		case "http":
			urls.withHeaders, urls.all = append(urls.withHeaders, subsection), append(urls.all, subsection)
		case "url":
			urls.all = append(urls.all, subsection)
		default:
			urls.all = append(urls.all, value)
		}
	}
	if !slices.Contains(urls.withHeaders, ours) {
		return urls, errors.New("install git 2.31 or later: this one ignores GIT_CONFIG_COUNT, and so would use another login")
	}
	return urls, nil
}
