// Package command is the credfresh command: its flags, messages and exit codes.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/child"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/cli/credfresh/internal/session"
	"github.com/credfresh/credfresh/cli/credfresh/internal/workspace"
	"github.com/credfresh/credfresh/tokensource"
)

// An exitError is an error that sets the exit code. Any other error of a
// subcommand's is about how it was called.
type exitError session.Outcome

func (e *exitError) Error() string { return fmt.Sprintf("exit code %d", e.Code) }

// failure ends the command for a credential's error, if there is one.
func failure(err error) error {
	if err == nil {
		return nil
	}
	return &exitError{Code: exit.Code(err), Cause: err}
}

// misconfigured ends the command for a fault in the environment or a file, if there is one.
func misconfigured(err error) error { return failure(tokensource.Permanent(err)) }

// Main runs the command and returns its exit code. If version is empty, the
// module's own is shown.
func Main(version string) int {
	root := newRoot(version)
	root.SetArgs(withHelperName(os.Args))
	cmd, err := root.ExecuteContextC(context.Background())
	if err == nil {
		return 0
	}
	var end *exitError
	if !errors.As(err, &end) {
		message.Say(fmt.Sprintf("%v\nRun \"%s --help\" for usage", err, cmd.CommandPath()))
		return exit.Config
	}
	if end.Cause != nil {
		message.Fail(end.Happened, end.Cause)
	}
	if end.Interrupted {
		child.DieOfInterrupt()
	}
	return end.Code
}

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Println("credfresh version", cmd.Root().Version)
		},
	}
}

func newSweep() *cobra.Command {
	return &cobra.Command{
		Use: workspace.SweepCommand + " LEFTOVERS", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return misconfigured(workspace.Sweep(args[0])) },
	}
}

func newRoot(version string) *cobra.Command {
	if info, ok := debug.ReadBuildInfo(); ok {
		version = cmp.Or(version, info.Main.Version)
	}
	var verbose bool
	root := &cobra.Command{
		Use:   "credfresh",
		Short: "Keep cloud credentials fresh for as long as a job runs",
		Long: `credfresh keeps cloud credentials fresh for as long as a job runs, and stops
with one clear message when it cannot.

Describe credentials in the configuration file and name them, or use flags such
as --aws.

It exits with 77 when a login is needed, 78 when a flag or a setting is wrong,
and 75 when the issuer is out of reach.`,
		Example: `  credfresh exec --aws -- tofu apply
  credfresh exec deploy api -- make release
  credfresh token --azure --cache
  credfresh check --aws --for 3h`,
		Version:       cmp.Or(version, "(devel)"),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRun: func(*cobra.Command, []string) {
			slog.SetDefault(message.NewLogger(&verbose))
		},
	}
	root.PersistentFlags().BoolVar(&verbose, "verbose", false, "report each renewal on stderr")
	root.Flags().Bool("version", false, "print the version") // cobra's own takes -v, which reads as --verbose
	root.AddCommand(newExec(), newServe(), newToken(), newCheck(), newLogin(), newLogout(), newVersion(), newSweep())
	root.AddCommand(newHelpers()...)
	root.SetFlagErrorFunc(suggestFlag)

	// Left alone, this prints help in place of a script for a shell it does not know.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = func(*cobra.Command, []string) error {
			return errors.New("give the shell: bash, zsh, fish or powershell")
		}
	}
	return root
}
