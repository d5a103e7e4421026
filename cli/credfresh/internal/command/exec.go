package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/child"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
)

type execCommand struct {
	service
	stopBefore time.Duration
}

func newExec() *cobra.Command {
	c := &execCommand{}
	cmd := &cobra.Command{
		Use:   "exec [--aws] [--azure] [--google] [flags] -- PROGRAM [ARG...]",
		Short: "Run a program on credentials that are renewed while it runs",
		Long: `Exec runs a program and serves it fresh credentials on 127.0.0.1, as AWS
container credentials, an Azure managed identity or a Google external account.
The program's environment holds no keys. If there is no credential to begin
with, the program is never started.

The exit code is the program's own, unless it was stopped by --stop-before or
failed while it was being refused a credential.`,
		Example: `  credfresh exec --aws -- aws s3 sync ./data s3://bucket/data
  credfresh exec --aws --aws-profile prod --stop-before 5m -- tofu apply
  credfresh exec --aws --azure --grace 30m -- terraform apply`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(flagFromEnv(cmd, "stop-before"), c.validate(cmd)); err != nil {
				return err
			}
			if len(args) == 0 {
				return errors.New("give the program to run, after --")
			}
			return c.run(cmd.Context(), args)
		},
	}
	c.addFlags(cmd)
	durationFlag(cmd, &c.stopBefore, "stop-before", 0, "if renewal is failing, interrupt the program this long before expiry (or $CREDFRESH_STOP_BEFORE)")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (c *execCommand) run(ctx context.Context, args []string) error {
	signals := child.CatchSignals() // first, so that none falls between the fetch and the program
	defer c.close()
	if err := interruptibly(ctx, func(ctx context.Context) error { return c.start(ctx, c.stopBefore) }); err != nil {
		return err
	}

	if c.aws {
		warnOfTerragruntRole(args)
	}
	if c.grace == 0 && c.stopBefore == 0 {
		adviseAtFirstWarning("with --stop-before 5m the program would be stopped in time, and with --grace 30m it would wait for a new login")
	}

	result, err := child.Run(child.Spec{Args: args, Env: c.env, Signals: signals, Stop: c.keepAlive.stop, Say: say})
	var failed *child.StartError
	if errors.As(err, &failed) {
		return &ending{code: failed.Code, err: failed}
	}
	return c.conclude(args[0], result)
}

// conclude ends with the credential's trouble where that explains the
// program's end, and otherwise as the program did.
func (c *execCommand) conclude(program string, result child.Result) error {
	switch refusal := c.stop(); {
	case result.Stopped:
		return &ending{code: exit.Login, err: fmt.Errorf("stopped %s early: %w", program, c.keepAlive.cause)}
	case result.Code == 0:
		return nil
	case refusal != nil && !result.Signaled:
		return failure(fmt.Errorf("%s ended with code %d after it was refused a credential: %w", program, result.Code, refusal))
	default:
		return &ending{code: result.Code, interrupted: result.Interrupted}
	}
}
