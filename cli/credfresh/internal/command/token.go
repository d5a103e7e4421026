package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/config"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
	"github.com/credfresh/credfresh/cli/credfresh/internal/outlet"
	"github.com/credfresh/credfresh/cli/credfresh/internal/output"
	"github.com/credfresh/credfresh/cli/credfresh/internal/session"
)

type tokenCommand struct {
	*selection
	format         string
	variable       config.Text
	cache, refresh bool
}

func newToken() *cobra.Command {
	c := &tokenCommand{}
	cmd := &cobra.Command{
		Use:   "token [NAME] [flags]",
		Short: "Print one credential, for a script, credential_process or kubectl",
		Long: `Token prints one credential. Under exec or serve, a name gives the running
credential, with no fetch.`,
		Example: `  credfresh token api
  credfresh token --azure --scope https://vault.azure.net/.default --cache
  credfresh token --aws-profile login --format credential-process
  credfresh token --command 'vault-login --role ci' --format exec-credential`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return interruptibly(cmd.Context(), func(ctx context.Context) error { return c.run(ctx, args, cmd.OutOrStdout()) })
		},
	}
	c.selection = newSelection(cmd, false, shortRetry)
	formatFlag(cmd, &c.format, "(default raw, or json for AWS keys)", output.Names...)
	cmd.Flags().Var(&c.variable, "variable", "with --format env, export the token as `NAME` (default ACCESS_TOKEN)")
	cmd.Flags().BoolVar(&c.cache, "cache", false, "keep the credential on disk until it is due for renewal")
	cmd.Flags().BoolVar(&c.refresh, "refresh", false, "with --cache, drop the cached credential and ask the source")
	return cmd
}

func (c *tokenCommand) run(ctx context.Context, names []string, stdout io.Writer) error {
	if _, err := c.shorthandSpecs(names); err != nil {
		return err
	}
	if c.refresh && !c.cache {
		return errors.New("--refresh needs --cache; without that, each run asks the source")
	}
	if len(names) == 1 && outlet.IsRunning() {
		if answered, err := c.printRunning(ctx, names[0], stdout); answered {
			return err
		}
	}

	specs, err := c.specs(names)
	if err != nil {
		return err
	}
	if len(specs) > 1 {
		return fmt.Errorf("give exactly one credential, and not both %s and %s", specs[0].Label(), specs[1].Label())
	}
	format, err := c.formatFor(specs[0].Kind)
	if err != nil {
		return err
	}
	value, err := session.Fetch(ctx, specs[0], c.options, cacheMode(c.cache, c.refresh))
	if err != nil {
		return failure(err)
	}
	return failure(format(stdout, value))
}

// printRunning prints a credential of the exec or serve above this process. With
// --config the name means that file's, so it is answered only if it came from there.
func (c *tokenCommand) printRunning(ctx context.Context, name string, stdout io.Writer) (answered bool, err error) {
	asked := endpoint.NamedRequest{Name: name, Refresh: c.refresh}
	if c.path != "" {
		if asked.File, err = config.Locate(string(c.path)); err != nil {
			return true, misconfigured(err)
		}
	}
	kind, value, err := outlet.Running(ctx, asked)
	switch notServed := errors.Is(err, endpoint.ErrNotServed); {
	case notServed && asked.File != "":
		return false, nil
	case notServed:
		return true, misconfigured(fmt.Errorf("add %q to the names after exec or serve, since the running credfresh does not serve it", name))
	case err != nil:
		return true, failure(err)
	}
	format, err := c.formatFor(kind)
	if err != nil {
		return true, err
	}
	return true, failure(format(stdout, value))
}

func (c *tokenCommand) formatFor(kind credential.Kind) (output.Format[credential.Secret], error) {
	return output.For(kind, output.Options{
		Format: c.format, Variable: string(c.variable), ExecInfo: os.Getenv("KUBERNETES_EXEC_INFO"), LifetimeStated: c.options.LifetimeStated,
	})
}

func cacheMode(cache, refresh bool) session.CacheMode {
	switch {
	case refresh:
		return session.RefreshCache
	case cache:
		return session.UseCache
	default:
		return session.NoCache
	}
}
