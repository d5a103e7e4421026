package source

import (
	"context"
	"strings"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
)

var gcloudType = Type{
	Name: "gcloud",
	Help: "The token of gcloud's own login. No endpoint serves it, so programs get it from `credfresh token` or a file. " +
		"`scopes` needs one of the other two keys. With `scopes` or `credentials_file` gcloud states no expiry, so prefer the type `google` for those.",
	Kind:     credential.Token,
	Username: "oauth2accesstoken",
	Keys:     []setting.Declared{scopesKey, impersonateKey, credentialsFileKey},
	Check: func(s *setting.Value) error {
		if scopesKey.In(s) && setting.Given(s, impersonateKey, credentialsFileKey) == nil {
			return scopesKey.Errorf(s, "add impersonate or credentials_file, since a person's login keeps the scopes that it was given")
		}
		return nil
	},
	Login: gcloudLogin,
	Open:  openGCloud,
}

func openGCloud(_ context.Context, r *Request) (*credential.Credential, error) {
	program := cli.Program{Path: "gcloud", Name: "gcloud cli", Args: []string{"config", "config-helper", "--format", "json", "--quiet", "--force-auth-refresh"}}
	if account := impersonateKey.Get(r.Settings); account != "" {
		program.Env = append(program.Env, "CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT="+account)
	}
	if path := credentialsFileKey.Get(r.Settings); path != "" {
		program.Env = append(program.Env, "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE="+path, "CLOUDSDK_AUTH_ACCESS_TOKEN=", "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE=")
	}
	if program.Env == nil {
		return r.Token(cli.GCloud(cli.GCloudOptions{})), nil // which stays on one account, as either key does
	}
	// Only config-helper states the expiry. But an older one takes no scopes, and that of
	// gcloud 588 saves a file's login over the one of the person's active account.
	scopes := scopesKey.Get(r.Settings)
	if scopes != nil || credentialsFileKey.In(r.Settings) {
		program.Args = []string{"auth", "print-access-token", "--quiet"}
	}
	if scopes != nil {
		program.Args = append(program.Args, "--scopes="+strings.Join(scopes, ","))
	}
	return r.Token(program.Source()), nil
}
