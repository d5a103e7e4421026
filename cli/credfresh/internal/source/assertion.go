package source

import (
	"cmp"
	"context"

	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oidc"
)

var (
	oidcKey        = setting.Choice("oidc", "Log in with the OIDC tokens of this GitHub Actions job.", "github")
	oidcFileKey    = setting.File("oidc_file", "Log in with the OIDC token in this file, which is read at each fetch.")
	oidcCommandKey = setting.Command("oidc_command", "Log in with the OIDC token that this command prints.")
	audienceKey    = setting.Text("audience", "The audience to ask GitHub for. The default is the one that the issuer expects.")

	// assertionOrigins are the keys that say where an assertion comes from, and assertionKeys all that are about one.
	assertionOrigins = []setting.Declared{oidcKey, oidcFileKey, oidcCommandKey}
	assertionKeys    = []setting.Declared{oidcKey, oidcFileKey, oidcCommandKey, audienceKey}
)

func checkAssertion(settings *setting.Value) error {
	return cmp.Or(setting.AtMostOne(settings, assertionOrigins...), setting.Needs(settings, oidcKey, audienceKey))
}

// assertionOf returns the assertion that the settings name, or nil, and options for the Renewer that uses it.
func assertionOf(settings *setting.Value, defaultAudience string) (oidc.Assertion, []tokensource.Option) {
	switch {
	case oidcKey.In(settings):
		return oidc.GitHubActions(cmp.Or(audienceKey.Get(settings), defaultAudience)), nil
	case oidcFileKey.In(settings):
		return oidc.File(oidcFileKey.Get(settings)), nil
	case oidcCommandKey.In(settings):
		command := commandSource(oidcCommandKey.Get(settings), settings.Dir())
		return func(ctx context.Context) (string, error) {
			token, err := command.Token(ctx)
			return token.Value, err
		}, timeToAnswer()
	default:
		return nil, nil
	}
}
