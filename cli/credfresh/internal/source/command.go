package source

import (
	"context"
	"fmt"
	"time"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/internal/terminal"
	"github.com/credfresh/credfresh/tokensource"
)

var commandKey = setting.Command("command", "The program and its arguments. No shell runs it.").Required()

var commandType = Type{
	Name: "command",
	Help: "The token that a command prints, bare or in JSON. [cli.md](cli.md) lists the forms that are understood.",
	Kind: credential.Token,
	Keys: []setting.Declared{commandKey},
	Open: func(_ context.Context, r *Request) (*credential.Credential, error) {
		return r.Token(commandSource(commandKey.Get(r.Settings), r.Settings.Dir()), timeToAnswer()...), nil
	},
}

// promptTimeout gives a person the time to answer a program that asks something.
const promptTimeout = 5 * time.Minute

// timeToAnswer returns the options of a Renewer whose Source runs a program of the user's.
func timeToAnswer() []tokensource.Option {
	if !terminal.Present() {
		return nil
	}
	return []tokensource.Option{tokensource.WithFetchTimeout(promptTimeout)}
}

// commandSource runs a command of the user's, and shows a person what it says while it waits.
func commandSource(command []string, dir string) tokensource.Source[string] {
	prompts := &promptWriter{}
	return &promptingSource{cli.Program{Path: command[0], Args: command[1:], Dir: dir, Stderr: prompts}.Source(), prompts}
}

type promptingSource struct {
	source  tokensource.Source[string]
	prompts *promptWriter
}

func (s *promptingSource) String() string { return fmt.Sprint(s.source) }

func (s *promptingSource) Token(ctx context.Context) (tokensource.Token[string], error) {
	defer s.prompts.reset()
	return s.source.Token(ctx)
}
