package command

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/config"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/outlet"
	"github.com/credfresh/credfresh/cli/credfresh/internal/session"
	"github.com/credfresh/credfresh/tokensource"
)

// newHelpers returns the subcommands that the outlets have other programs run.
func newHelpers() (commands []*cobra.Command) {
	for _, o := range outlet.Outlets {
		for _, helper := range o.Helpers {
			commands = append(commands, newHelper(helper))
		}
	}
	return commands
}

func newHelper(helper outlet.Helper) *cobra.Command {
	var path config.Text
	cmd := &cobra.Command{
		Use: helper.Use, Short: helper.Short, Hidden: helper.Short == "", ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			call := &outlet.Call{Args: args, Stdin: cmd.InOrStdin(), Stdout: cmd.OutOrStdout(), Fetch: fetchCached}
			call.Configured = func() ([]*credential.Spec, error) {
				file, err := config.Load(string(path))
				if err != nil {
					return nil, tokensource.Permanent(err)
				}
				return file.Specs, nil
			}
			return interruptibly(cmd.Context(), func(ctx context.Context) error {
				err := helper.Run(ctx, call)
				if code := outlet.ExitCode(0); errors.As(err, &code) {
					return &exitError{Code: int(code)}
				}
				return failure(err)
			})
		},
	}
	addConfigFlag(cmd, &path)
	return cmd
}

func fetchCached(ctx context.Context, spec *credential.Spec, refresh bool) (credential.Value, error) {
	return session.Fetch(ctx, spec, session.Options{Assumed: defaultAssumed, RetryFor: shortRetry}, cacheMode(true, refresh))
}

// withHelperName returns the arguments of a command line. If the program was called
// by a helper's link, they begin with that helper's name.
func withHelperName(commandLine []string) []string {
	calledAs := strings.TrimSuffix(filepath.Base(commandLine[0]), ".exe")
	for _, o := range outlet.Outlets {
		for _, helper := range o.Helpers {
			if helper.Link == calledAs {
				return append(strings.Fields(helper.Use)[:1], commandLine[1:]...)
			}
		}
	}
	return commandLine[1:]
}
