package aws

import (
	"context"
	"fmt"
	"sync/atomic"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/credfresh/credfresh/tokensource"
)

// Default returns a Source of the keys that [config.LoadDefaultConfig] would
// find with the same options: in the environment or the shared files, or from
// role profiles, SSO, a console login, a web identity token,
// credential_process, the container endpoint or instance metadata.
//
// The environment is read now. Files are read at each renewal, which goes past
// the SDK's caches. Once keys have been found, the Source stays with that step
// of the chain, those roles and that account, and fails rather than change.
//
// Keys that state no expiry are dated by the notes that login tools leave,
// such as AWS_CREDENTIAL_EXPIRATION. Roles are assumed for an hour unless the
// profile or an option says otherwise.
func Default(optFns ...func(*config.LoadOptions) error) tokensource.Source[Keys] {
	l, err := newLoader(optFns)
	if err != nil {
		return FromProvider(awssdk.CredentialsProviderFunc(func(context.Context) (awssdk.Credentials, error) {
			return awssdk.Credentials{}, tokensource.Permanent(err)
		}))
	}
	return l.source()
}

// A chain is the SDK's default chain, built anew for each fetch.
type chain struct {
	*loader
	session string                  // the name of every role session that has no other
	last    atomic.Pointer[outcome] // nil until the route is settled
}

// An outcome is what the latest successful fetch found.
type outcome struct {
	route route
	first Keys // at the route's origin, if they were seen
	keys  Keys // at its end
	spare Keys // in a file when the configuration was loaded, until the first fetch
}

// beginAt settles the route by a configuration that has just been loaded. The
// SDK would have read its keys then, so the file may be gone by the first request.
func (c *chain) beginAt(cfg awssdk.Config) {
	env, shared := sourcesOf(cfg)
	start := &outcome{route: findRoute(env, &shared, c.options.SharedConfigProfile != "")}
	if start.route.origin == fromFile && len(start.route.roles) == 0 {
		start.spare = keysOf(start.route.profile.Credentials)
	}
	if !start.route.fellThrough() {
		c.last.Store(start)
	}
}

func (c *chain) String() string {
	switch {
	case c.options.SharedConfigProfile != "":
		return "aws profile " + c.options.SharedConfigProfile
	case c.env.WebIdentityTokenFilePath != "":
		return "aws web identity"
	}
	return "aws default credentials"
}

func (c *chain) Token(ctx context.Context) (token, error) {
	f := &fetch{chain: c, last: c.last.Load()}
	if err := f.plan(ctx); err != nil {
		if f.last == nil || f.last.spare == (Keys{}) {
			return token{}, f.broken(err)
		}
		c.last.Store(&outcome{route: f.last.route, first: f.last.spare, keys: f.last.spare})
		return token{Value: f.last.spare, Hint: f.last.route.hint()}, nil
	}
	t, err := f.run(ctx)
	if err != nil {
		return token{}, err
	}
	if f.last != nil {
		if was, is := f.last.keys.AccountID, t.Value.AccountID; was != "" && is != "" && was != is {
			return token{}, f.broken(fmt.Errorf("the new keys are for account %s, and the program began in %s", is, was))
		}
	}
	c.last.Store(&outcome{route: f.route, first: f.first.Value, keys: t.Value})
	return t, nil
}
