package command

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/cli/credfresh/internal/session"
)

// maxChecks is how many credentials are checked at once.
const maxChecks = 8

type checkCommand struct {
	*selection
	format string
	span   time.Duration
}

func newCheck() *cobra.Command {
	c := &checkCommand{}
	cmd := &cobra.Command{
		Use:   "check [NAME...] [flags]",
		Short: "Say whether credentials work and how long they will last",
		Long: `Check says who you are, when a credential expires and when it would be renewed.
It asks the source a second time to learn whether renewal works. It shows no
secret. With no name and no flag, it checks all in the configuration file.

With --for, it fails if a credential is known not to last that long. Few issuers
say when a login will end, so the answer is often "unknown", which is not a
failure.`,
		Example: `  credfresh check
  credfresh check --aws --for 3h && tofu apply
  credfresh check deploy api --format json`,
		RunE: func(cmd *cobra.Command, names []string) error {
			return interruptibly(cmd.Context(), func(ctx context.Context) error { return c.run(ctx, names, cmd.OutOrStdout()) })
		},
	}
	c.selection = newSelection(cmd, false, shortRetry)
	c.options.ForPrograms = true // it vouches for what exec would serve
	durationFlag(cmd, &c.span, "for", 0, "fail if a credential is known not to last this long")
	formatFlag(cmd, &c.format, "(default text)", "text", "json")
	return cmd
}

func (c *checkCommand) run(ctx context.Context, names []string, stdout io.Writer) error {
	if specs, err := c.shorthandSpecs(names); err == nil && specs == nil && len(names) == 0 {
		if err := c.load(); err != nil {
			return err
		}
		names = c.file.Names()
	}
	specs, err := c.specs(names)
	if err != nil {
		return err
	}
	opener, err := session.NewOpener(specs, c.options)
	if err != nil {
		return failure(err)
	}
	defer opener.Close()

	reports, places := make([]*report, len(specs)), make(chan struct{}, maxChecks)
	var checks sync.WaitGroup
	for i, spec := range specs {
		cred, err := opener.Open(ctx, spec) // in turn, since it may prompt
		if err != nil {
			reports[i] = failedReport(spec, err)
			continue
		}
		checks.Go(func() {
			places <- struct{}{}
			reports[i] = c.check(ctx, cred)
			<-places
		})
	}
	if checks.Wait(); ctx.Err() != nil {
		return failure(ctx.Err())
	}
	if err := c.write(stdout, reports); err != nil {
		return failure(err)
	}
	return conclude(reports)
}

func (c *checkCommand) check(ctx context.Context, cred *credential.Credential) *report {
	first, err := cred.Get(ctx)
	if err != nil {
		return failedReport(cred.Spec, err)
	}
	second, _ := cred.Replace(ctx, first) // a failure is in the status
	r := newReport(cred.Status(), first.RenewAt, first.Value == second.Value)
	r.Credential, r.Type = cmp.Or(cred.Name, r.Credential), cred.Type
	r.add(cred.Login)
	if cred.Identify != nil {
		r.Account, r.Identity = cred.Identify(ctx, first)
	}
	if c.span > 0 {
		r.predict(c.span)
	}
	if r.Lasts == lastsNo {
		r.failure = fmt.Errorf("it will not last %s: %w", message.Duration(c.span), cred.Advise(r.cause))
	}
	return r
}

func failedReport(spec *credential.Spec, err error) *report {
	return &report{Credential: spec.Label(), Type: spec.Type, Error: err.Error(), failure: err}
}

func (c *checkCommand) write(w io.Writer, reports []*report) (err error) {
	switch one := len(reports) == 1; {
	case one && reports[0].Error != "":
		return nil
	case c.format == "json":
		for _, r := range reports {
			err = cmp.Or(err, r.writeJSON(w))
		}
		return err
	case one:
		return reports[0].writeText(w)
	default:
		return writeTable(w, reports, c.span)
	}
}

// conclude explains each failure, and ends with the code of the first.
func conclude(reports []*report) error {
	end := &exitError{}
	for _, r := range reports {
		switch {
		case r.failure != nil:
			message.Fail("", r.failure)
			end.Code = cmp.Or(end.Code, exit.Code(r.failure))
		case r.Renewal == renewalFails && len(reports) > 1: // the table has no room for why
			message.Fail("", r.cause)
		}
	}
	return end
}
