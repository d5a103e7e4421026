package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/cache"
	"github.com/credfresh/credfresh/cli/credfresh/internal/output"
	"github.com/credfresh/credfresh/tokensource"
)

type tokenCommand struct {
	source
	format, variable string
	cache, refresh   bool
}

func newToken() *cobra.Command {
	c := &tokenCommand{}
	cmd := &cobra.Command{
		Use:   "token (--aws | --azure | --google | --gcloud | --command LINE) [flags]",
		Short: "Print one credential, for a script, credential_process or kubectl",
		Example: `  credfresh token --azure --scope https://vault.azure.net/.default --cache
  credfresh token --aws --format env
  credfresh token --aws --aws-profile login --format credential-process
  credfresh token --command 'vault-login --role ci' --format exec-credential`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return interruptibly(cmd.Context(), func(ctx context.Context) error { return c.run(ctx, cmd.OutOrStdout()) })
		},
	}
	c.addAll(cmd)
	formatFlag(cmd, &c.format, "(default raw, or json for --aws)", "raw", "json", "env", "credential-process", "exec-credential")
	cmd.Flags().Var((*text)(&c.variable), "variable", "with --format env, export the token as `NAME` (default ACCESS_TOKEN)")
	cmd.Flags().BoolVar(&c.cache, "cache", false, "keep the credential on disk until it is due for renewal")
	cmd.Flags().BoolVar(&c.refresh, "refresh", false, "with --cache, drop the cached credential and ask the source")
	return cmd
}

func (c *tokenCommand) run(ctx context.Context, stdout io.Writer) error {
	if err := c.validateOne(); err != nil {
		return err
	}
	if c.variable != "" && (c.format != "env" || c.aws) {
		return errors.New("--variable needs --format env, and a source other than --aws")
	}
	if c.refresh && !c.cache {
		return errors.New("--refresh needs --cache; without that, each run asks the source")
	}
	if c.aws {
		format, err := c.keysFormat()
		if err != nil {
			return err
		}
		return printToken(ctx, c, stdout, format, c.awsKeys(ctx))
	}
	format, err := c.bearerFormat()
	if err != nil {
		return err
	}
	return printToken(ctx, c, stdout, format, c.bearer)
}

func (c *tokenCommand) keysFormat() (output.Format[aws.Keys], error) {
	switch c.format {
	case "", "json":
		return output.KeysJSON, nil
	case "env":
		return output.KeysEnv, nil
	case "credential-process":
		return func(w io.Writer, token tokensource.Token[aws.Keys]) error {
			return output.CredentialProcess(w, c.forProcess(token))
		}, nil
	default:
		return nil, fmt.Errorf("AWS keys do not fit --format %s; use json, env or credential-process", c.format)
	}
}

func (c *tokenCommand) bearerFormat() (output.Format[string], error) {
	switch c.format {
	case "", "raw":
		return output.Raw, nil
	case "json":
		return output.JSON, nil
	case "env":
		return output.Env(cmp.Or(c.variable, "ACCESS_TOKEN"))
	case "exec-credential":
		return output.ExecCredential(os.Getenv("KUBERNETES_EXEC_INFO"))
	default:
		return nil, fmt.Errorf("--format %s needs --aws", c.format)
	}
}

// An opener makes a credential. It sends no request, unless to spend an MFA code.
type opener[T any] func(...tokensource.Option) (credential[T], error)

func printToken[T any](ctx context.Context, c *tokenCommand, stdout io.Writer, format output.Format[T], open opener[T]) error {
	// This comes before the cache, whose lock a caller may be holding.
	if err := c.enter(); err != nil {
		return err
	}
	fetch := func(ctx context.Context) (token tokensource.Token[T], err error) {
		cred, err := open()
		if err != nil {
			return token, err
		}
		defer cred.Close()
		return cred.get(ctx)
	}

	var token tokensource.Token[T]
	var err error
	if c.cache {
		token, err = cache.Token(ctx, c.identity(), fetch, c.refresh)
	} else {
		token, err = fetch(ctx)
	}
	if err != nil {
		return failure(err)
	}
	return failure(format(stdout, token))
}
