// Package command is the credfresh command: its flags, messages and exit codes.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/child"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
)

// An ending is an error that sets the exit code. Any other error of a
// subcommand's is about how it was called.
type ending struct {
	code        int
	err         error // what to say, if anything
	interrupted bool  // end by SIGINT instead, where that is possible
}

func (e *ending) Error() string { return fmt.Sprintf("exit code %d", e.code) }

// failure ends the command for a Renewer's error, if there is one.
func failure(err error) error {
	if err == nil {
		return nil
	}
	return &ending{code: exit.Code(err), err: err}
}

// misconfigured ends the command for a fault in the environment or a file.
func misconfigured(err error) error { return &ending{code: exit.Config, err: err} }

// Main runs the command and returns its exit code. If version is empty, the
// module's own is shown.
func Main(version string) int {
	cmd, err := newRoot(version).ExecuteContextC(context.Background())
	if err == nil {
		return 0
	}
	var end *ending
	if !errors.As(err, &end) {
		end = &ending{code: exit.Config, err: fmt.Errorf("%w\nRun \"%s --help\" for usage", err, cmd.CommandPath())}
	}
	if end.err != nil {
		say(end.err.Error())
	}
	if end.interrupted {
		child.DieOfInterrupt()
	}
	return end.code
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

It exits with 77 when a login is needed, 78 when a flag or a setting is wrong,
and 75 when the issuer is out of reach.`,
		Example: `  credfresh exec --aws --stop-before 5m -- tofu apply
  credfresh token --azure --cache
  credfresh check --aws --for 3h`,
		Version:       cmp.Or(version, "(devel)"),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRun: func(*cobra.Command, []string) {
			slog.SetDefault(slog.New(&stderrHandler{verbose: verbose}))
		},
	}
	root.PersistentFlags().BoolVar(&verbose, "verbose", false, "report each renewal on stderr")
	root.Flags().Bool("version", false, "print the version") // cobra's own takes -v, which reads as --verbose
	root.AddCommand(newExec(), newServe(), newToken(), newCheck(), newVersion())
	root.AddCommand(newAWSCallback())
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
