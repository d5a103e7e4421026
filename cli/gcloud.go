package cli

import (
	"cmp"
	"context"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/tokensource"
)

// GCloudOptions say which token to ask gcloud for. The zero value asks for the
// account of the active configuration.
type GCloudOptions struct {
	Account       string // an address that "gcloud auth list" shows
	Configuration string // a name that "gcloud config configurations list" shows
}

// GCloud returns a Source of access tokens from the Google Cloud CLI, gcloud.
//
// The first token may come from gcloud's cache; after that, gcloud is made to
// get a new one. The Source stays on the account and configuration of its
// first token.
func GCloud(opts GCloudOptions) tokensource.Source[string] {
	account, configuration := input.Trim(opts.Account), input.Trim(opts.Configuration)
	var pin pin
	return sealed.Source("gcloud cli", func(ctx context.Context) (tokensource.Token[string], error) {
		if err := checkValues(account, configuration); err != nil {
			return tokensource.Token[string]{}, err
		}
		args := []string{"config", "config-helper", "--format", "json", "--quiet"}
		account, configuration := account, configuration
		if first := pin.get(); first != nil {
			args = append(args, "--force-auth-refresh")
			account, configuration = cmp.Or(account, first.principal), cmp.Or(configuration, first.configuration)
		}
		if account != "" {
			args = append(args, "--account", account)
		}
		if configuration != "" {
			args = append(args, "--configuration", configuration)
		}
		return pin.fetch(ctx, Program{Path: "gcloud", Args: args}, gcloudIdentity)
	})
}

func gcloudIdentity(r reply) (identity, error) {
	return identity{
		configuration: string(r.Configuration.Name),
		principal:     string(r.Configuration.Properties.Core.Account),
		impersonated:  string(r.Configuration.Properties.Auth.Impersonate),
	}, nil
}
