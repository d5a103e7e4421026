package command

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/cli/credfresh/internal/cache"
	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/config"
	"github.com/credfresh/credfresh/cli/credfresh/internal/login"
	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/cli/credfresh/internal/source"
)

func newLogin() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login NAME [flags]",
		Short: "Log in to a credential, in a browser or with a device code",
		Long: `Login asks you to log in anew. Running jobs take the new login up, and one
that fails leaves the old one in place.

For an oauth credential with grant = "login", credfresh does that itself. For
any other it runs the credential's login command, or else the cloud's own.`,
		Example: `  credfresh login api
  credfresh login api --device`,
	}
	options := withLoginMethod(cmd, login.Method.LogIn)
	cmd.Flags().BoolVar(&options.Device, "device", false, "show a code to enter on any device, and open no browser")
	durationFlag(cmd, &options.Timeout, "timeout", 10*time.Minute, "how long to wait for you at an OAuth issuer")
	return cmd
}

func newLogout() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logout NAME [flags]",
		Short: "Delete a login that credfresh keeps, and revoke it",
		Long: `Logout deletes the login of an oauth credential with grant = "login", with its
access tokens. It also revokes the login, if the issuer can.`,
		Example: "  credfresh logout api",
	}
	withLoginMethod(cmd, login.Method.LogOut)
	return cmd
}

// withLoginMethod has cmd act on the login of the one credential that is named. It returns the options, for flags to set.
func withLoginMethod(cmd *cobra.Command, act func(login.Method, context.Context, login.Options) error) *login.Options {
	var path config.Text
	options := &login.Options{Say: message.Say}
	addConfigFlag(cmd, &path)
	cmd.ValidArgsFunction = func(_ *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if file, err := config.Load(string(path)); err == nil && len(given) == 0 {
			return matching(file.Names(), prefix, nil), cobra.ShellCompDirectiveNoFileComp
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if len(names) != 1 {
			return errors.New("name one credential from the configuration file")
		}
		if cmd.Flags().Changed("timeout") && options.Timeout < time.Second {
			return errors.New("--timeout must be at least 1s")
		}
		file, err := config.Load(string(path))
		if err != nil {
			return misconfigured(err)
		}
		specs, err := file.Select(names)
		if err != nil {
			return misconfigured(err)
		}
		method, err := source.LoginOf(specs[0])
		if err != nil {
			return failure(err)
		}
		env := childenv.Current()
		env.Unset(file.SecretVariables()...)
		options.Env = env

		return interruptibly(cmd.Context(), func(ctx context.Context) error {
			if err := act(method, ctx, *options); err != nil {
				return failure(err)
			}
			cache.Clear() // its tokens may be somebody else's now
			return nil
		})
	}
	return options
}
