package command

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/tokensource"
)

type checkCommand struct {
	source
	format string
	span   time.Duration
}

func newCheck() *cobra.Command {
	c := &checkCommand{}
	cmd := &cobra.Command{
		Use:   "check (--aws | --azure | --google | --gcloud | --command LINE) [flags]",
		Short: "Say which credential is in use and how long it will last",
		Long: `Check says who you are, when the credential expires and when it would be
renewed. It asks the source a second time to learn whether renewal works. It
shows no secret.

With --for, it fails if the credential is known not to last that long. Few
issuers say when a login will end, so the answer is often "unknown", which is
not a failure.`,
		Example: `  credfresh check --azure
  credfresh check --aws --for 3h && tofu apply
  credfresh check --gcloud --format json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := c.validateOne(); err != nil {
				return err
			}
			if err := c.enter(); err != nil {
				return err
			}
			return interruptibly(cmd.Context(), func(ctx context.Context) error {
				if c.aws {
					return check(ctx, c, cmd.OutOrStdout(), c.awsKeys(ctx))
				}
				return check(ctx, c, cmd.OutOrStdout(), c.bearer)
			})
		},
	}
	c.addAll(cmd)
	durationFlag(cmd, &c.span, "for", 0, "fail if the credential is known not to last this long")
	formatFlag(cmd, &c.format, "(default text)", "text", "json")
	return cmd
}

func check[T any](ctx context.Context, c *checkCommand, stdout io.Writer, open opener[T]) error {
	// The report says all that the Renewer's warnings would.
	cred, err := open(tokensource.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return failure(err)
	}
	defer cred.Close()
	first, err := cred.get(ctx)
	if err != nil {
		return failure(err)
	}
	second, _ := cred.Replace(ctx, first) // a failure is in the status
	if ctx.Err() != nil {
		return failure(ctx.Err())
	}

	status := cred.Status()
	r := newReport(status, first.RenewAt, reflect.DeepEqual(first.Value, second.Value))
	r.add(cred.login)
	if cred.identify != nil {
		r.Account, r.Identity = cred.identify(ctx, first.Value)
	}
	if c.span > 0 {
		r.judge(c.span)
	}
	write := r.writeText
	if c.format == "json" {
		write = r.writeJSON
	}
	if err := write(stdout); err != nil || r.Lasts != lastsNo {
		return failure(err)
	}
	return failure(fmt.Errorf("it will not last %s: %w", brief(c.span), r.cause))
}
