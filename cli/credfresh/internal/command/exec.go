package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/child"
	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/tokensource"
)

type execCommand struct {
	source
	grace, stopBefore time.Duration

	server *endpoint.Server
	keeper *keeper
	env    childenv.Env // the program's
}

func newExec() *cobra.Command {
	c := &execCommand{}
	cmd := &cobra.Command{
		Use:   "exec [--aws] [--azure] [flags] -- PROGRAM [ARG...]",
		Short: "Run a program on credentials that are renewed while it runs",
		Long: `Exec runs a program and serves it fresh credentials on 127.0.0.1, as AWS
container credentials or as an Azure managed identity. The program's
environment holds no keys. If there is no credential to begin with, the program
is never started.

The exit code is the program's own, unless it was stopped by --stop-before or
failed while it was being refused a credential.`,
		Example: `  credfresh exec --aws -- aws s3 sync ./data s3://bucket/data
  credfresh exec --aws --aws-profile prod --stop-before 5m -- tofu apply
  credfresh exec --aws --azure --grace 30m -- terraform apply`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case !c.aws && !c.azure:
				return errors.New("give --aws, --azure or both")
			case len(args) == 0:
				return errors.New("give the program to run, after --")
			}
			if err := c.validate(); err != nil {
				return err
			}
			return c.run(cmd.Context(), args)
		},
	}
	c.addClouds(cmd, 30*time.Second)
	durationFlag(cmd, &c.grace, "grace", 0, "if the login ends in mid-run, wait this long for a new one")
	durationFlag(cmd, &c.stopBefore, "stop-before", 0, "if renewal is failing, interrupt the program this long before expiry")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (c *execCommand) run(ctx context.Context, args []string) error {
	// A warning written to a pipe that has closed would otherwise end this
	// process, and the endpoint with it. Ignoring the signal would be inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	var err error
	if c.server, err = endpoint.Listen(); err != nil {
		return misconfigured(fmt.Errorf("cannot listen on loopback: %w", err))
	}
	c.env, c.keeper = childenv.Current(), newKeeper(ctx, c.stopBefore)
	defer c.keeper.close()
	defer c.server.Close()

	err = interruptibly(ctx, func(ctx context.Context) error {
		if c.aws {
			if err := c.serveAWS(ctx); err != nil {
				return err
			}
		}
		if c.azure {
			return c.serveAzure(ctx)
		}
		return nil
	})
	if err != nil {
		return err
	}

	result, err := child.Run(child.Spec{Args: args, Env: c.env, Stop: c.keeper.stop})
	var failed *child.StartError
	if errors.As(err, &failed) {
		return &ending{code: failed.Code, err: failed}
	}
	return c.conclude(args[0], result)
}

func (c *execCommand) serveAWS(ctx context.Context) error {
	if err := c.enter(); err != nil {
		return err
	}
	cred, err := c.awsKeys(tokensource.WithGrace(c.grace))
	if err != nil {
		return failure(err)
	}
	c.keeper.atClose(cred.Close)
	if _, err := cred.get(ctx); err != nil {
		return failure(err)
	}
	keep(c.keeper, cred.Renewer)

	dir, err := os.MkdirTemp("", "credfresh-")
	if err == nil {
		c.keeper.atClose(func() error { return os.RemoveAll(dir) })
		url, secret := c.server.ServeAWS(cred.get)
		err = c.env.UseAWS(url, secret, c.profile, dir)
	}
	if err != nil {
		return misconfigured(fmt.Errorf("cannot make the program's AWS profile: %w", err))
	}
	return nil
}

func (c *execCommand) serveAzure(ctx context.Context) error {
	login, err := c.azureLogin(tokensource.WithGrace(c.grace))
	if err != nil {
		return failure(err)
	}
	c.keeper.atClose(login.Close)
	first := login.credential(cmp.Or(c.scope, login.defaultScope))
	if _, err := first.get(ctx); err != nil {
		return failure(err)
	}
	keep(c.keeper, first.Renewer)

	get := func(ctx context.Context, scope string) (tokensource.Token[string], error) {
		cred := login.credential(scope)
		token, err := cred.get(ctx)
		if c.grace > 0 && errors.Is(err, tokensource.ErrExpiredToken) && cred.Status().Expiry.IsZero() {
			token, err = cred.getUnderGraceOf(ctx, first)
		}
		if err == nil {
			keep(c.keeper, cred.Renewer)
		}
		return token, err
	}
	c.env.UseAzure(c.server.ServeAzure(get))
	return nil
}

// conclude ends with the credential's trouble where that explains the
// program's end, and otherwise as the program did.
func (c *execCommand) conclude(program string, result child.Result) error {
	_ = c.server.Close() // so that a request which is still waiting counts
	switch refusal := c.server.Refusal(); {
	case result.Stopped:
		return &ending{code: exit.Login, err: fmt.Errorf("stopped %s early: %w", program, c.keeper.cause)}
	case result.Code == 0:
		return nil
	case refusal != nil && !result.Signaled:
		return failure(fmt.Errorf("%s ended with code %d after it was refused a credential: %w", program, result.Code, refusal))
	default:
		return &ending{code: result.Code, interrupted: result.Interrupted}
	}
}
