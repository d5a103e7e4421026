package command

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/credfresh/credfresh/cli/credfresh/internal/child"
	"github.com/credfresh/credfresh/cli/credfresh/internal/config"
	"github.com/credfresh/credfresh/cli/credfresh/internal/session"
)

// longRetry is the default of --retry-for while a program is served.
const longRetry = 30 * time.Second

type execCommand struct {
	*selection
	stopBefore time.Duration
}

func newExec() *cobra.Command {
	c := &execCommand{}
	cmd := &cobra.Command{
		Use:   "exec [NAME...] [flags] -- PROGRAM [ARG...]",
		Short: "Run a program on credentials that are renewed while it runs",
		Long: `Exec runs a program and serves it fresh credentials. The program's environment
holds no keys. If there is no credential to begin with, it is never started.

If renewal is failing and 5 minutes are left, Terraform or OpenTofu is stopped
so that it can save its state. Other programs are stopped only by --stop-before.

The exit code is the program's own, unless it was stopped or failed while it was
being refused a credential.`,
		Example: `  credfresh exec --aws -- tofu apply
  credfresh exec deploy api -- make release
  credfresh exec --aws --azure --grace 30m -- terraform apply`,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	}
	c.selection = newSelection(cmd, true, longRetry)
	durationFlag(cmd, &c.stopBefore, "stop-before", 0, "if renewal is failing, stop any program this long before expiry; 0 spares Terraform too (or $CREDFRESH_STOP_BEFORE)")
	cmd.Flags().SetInterspersed(false)
	cmd.ValidArgsFunction = c.complete
	return cmd
}

// split tells the names from the program. Flags stop being read at the first word, which with a
// flag such as --aws is the program. Otherwise it is a name, and more flags may come before the "--".
func (c *execCommand) split(args []string) (names, program []string, err error) {
	flags := c.cmd.Flags()
	if specs, err := c.shorthand.Specs(); err != nil || specs != nil || flags.ArgsLenAtDash() == 0 || len(args) == 0 {
		return nil, args, err
	}
	dash := slices.Index(args, "--")
	if dash < 0 {
		if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
			return nil, nil, pflag.ErrHelp
		}
		return nil, nil, errors.New(`put "--" between the names of credentials and the program, or give ` + config.Choices)
	}
	flags.SetInterspersed(true)
	if err := flags.Parse(args[:dash]); err != nil {
		return nil, nil, suggestFlag(c.cmd, err)
	}
	if flags.Changed("help") {
		return nil, nil, pflag.ErrHelp
	}
	return flags.Args(), args[dash+1:], nil
}

func (c *execCommand) complete(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	// Cobra hides a leading "--" from this function, so it is looked for among the process's arguments.
	if specs, _ := c.shorthand.Specs(); specs != nil || slices.Contains(os.Args[:len(os.Args)-1], "--") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return c.completeName(cmd, args, prefix)
}

func (c *execCommand) stopRule() session.StopRule {
	if c.cmd.Flags().Changed("stop-before") || c.options.Grace > 0 {
		return session.StopRule{Before: c.stopBefore}
	}
	return session.StopRule{Before: session.DefaultStopBefore, OnlyTerraform: true}
}

func (c *execCommand) run(ctx context.Context, args []string) error {
	names, program, err := c.split(args)
	if err == nil {
		err = flagFromEnv(c.cmd, "stop-before")
	}
	if err != nil {
		return err
	}
	plan, err := c.plan(names)
	if err != nil {
		return err
	}
	if plan.Program, plan.Stop = program, c.stopRule(); len(program) == 0 {
		return errors.New("give the program to run, after --")
	}

	signals := child.CatchSignals() // first, so that none falls between the fetch and the program
	s, err := start(ctx, plan)
	if err != nil {
		return err
	}
	defer s.Close()
	outcome := s.Run(signals)
	return (*exitError)(&outcome)
}

// start starts a session, unless a signal to end comes first.
func start(ctx context.Context, plan session.Plan) (s *session.Session, err error) {
	err = interruptibly(ctx, func(ctx context.Context) (err error) {
		s, err = session.Start(ctx, plan)
		return failure(err)
	})
	if err != nil && s != nil {
		s.Close()
	}
	return s, err
}
