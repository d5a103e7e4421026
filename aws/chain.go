package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/credfresh/credfresh/internal/lifetime"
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
	last    atomic.Pointer[outcome] // nil until keys have been found
}

// An outcome is what a successful fetch found.
type outcome struct {
	route route
	first Keys // at the route's origin, if the SDK did not fetch them
	keys  Keys // at its end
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
		return token{}, f.broken(err)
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

// A fetch is one pass along the chain.
type fetch struct {
	*chain
	last *outcome

	cfg    awssdk.Config
	shared config.SharedConfig
	route  route
	first  token // the keys at the route's origin, if the SDK does not fetch them
}

// plan loads the configuration and checks that it leads where it did before.
// It asks nobody for keys, so a file that is missing for a moment cannot send
// a request to the next step of the chain.
func (f *fetch) plan(ctx context.Context) (err error) {
	name := f.options.SharedConfigProfile
	if f.last != nil && f.last.route.profile != nil && !f.last.route.fellThrough() {
		name = f.profile()
	}
	f.cfg, err = f.load(ctx, func(o *config.LoadOptions) {
		o.SharedConfigProfile = name
		f.tune(o)
	})
	if err != nil {
		return err
	}

	var env config.EnvConfig
	for _, source := range f.cfg.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			env = source
		case config.SharedConfig:
			f.shared = source
		}
	}
	f.route = findRoute(env, &f.shared, name != "")
	switch {
	case f.route.String() != findRoute(f.env, &f.shared, name != "").String(),
		f.route.profile != nil && cmp.Or(f.shared.Profile, f.profile()) != f.profile():
		return errors.New("the AWS variables in the environment have changed since the configuration was loaded")
	case f.last != nil && f.route.String() != f.last.route.String():
		return fmt.Errorf("the keys came from %v and would now come from %v (%s)", f.last.route, f.route, f.files().describe(f.profile()))
	case f.last == nil && f.route.fellThrough():
		return f.files().checkEncodings(f.profile())
	}
	return nil
}

// run fetches the keys.
func (f *fetch) run(ctx context.Context) (t token, err error) {
	hint := f.route.hint()
	switch f.route.origin {
	case fromEnvironment:
		f.first, err = environmentToken(keysOf(f.env.Credentials), f.envNote)
	case fromProcess:
		f.first, err = processToken(ctx, f.route.profile, hint)
	case fromFile:
		var before Keys
		if f.last != nil {
			before = f.last.first
		}
		if f.first, err = fileToken(ctx, f.route.profile, before); err != nil {
			err = &tokensource.ExpiredTokenError{Err: err, Hint: hint}
		}
	case fromWebIdentity:
		if _, err = os.Stat(f.route.detail); err != nil {
			err = &tokensource.ExpiredTokenError{Err: err, Hint: hint}
		}
	}
	if err != nil {
		return token{}, err
	}
	if f.first.Value != (Keys{}) && len(f.route.roles) == 0 {
		f.first.Hint = hint
		return f.first, nil
	}

	if t, err = retrieve(ctx, f.cfg.Credentials, hint); err != nil {
		return token{}, f.explain(err)
	}
	if cache, ok := f.cfg.Credentials.(*awssdk.CredentialsCache); ok && f.route.origin == fromLogin && f.last != nil && t.Value == f.last.keys {
		// A console login keeps its keys on disk, and renews them early only if they are reported stale.
		cache.InvalidateCredentials(sdkCredentials(t))
		return retrieve(ctx, cache, hint)
	}
	return t, nil
}

// explain adds what only the route can say about a provider's error.
func (f *fetch) explain(err error) error {
	status := 0
	if answer, ok := errors.AsType[statusError](err); ok {
		status = answer.HTTPStatusCode()
	}
	switch {
	case f.route.origin == fromContainer && len(f.route.roles) == 0 && status == http.StatusForbidden:
		return &tokensource.ExpiredTokenError{Err: err, Hint: f.route.hint()}
	case f.route.origin == fromWebIdentity && status == http.StatusBadRequest && pastItsExpiry(f.route.detail):
		// Servers other than AWS's have no code of their own for this.
		return &tokensource.ExpiredTokenError{Err: err, Hint: f.route.hint()}
	case f.route.origin == fromInstance && f.route.fellThrough() && f.last == nil && (status == 0 || tokensource.IsFatal(err)):
		// Most likely this is no instance, and the keys were meant to be elsewhere.
		return tokensource.Permanent(fmt.Errorf("found no keys: %s; %s; and instance metadata gave none: %s",
			describeEnvironment(), f.files().describe(f.profile()), err.Error()))
	}
	return err
}

// pastItsExpiry reports whether a file holds a JWT that has expired.
func pastItsExpiry(path string) bool {
	data, _ := os.ReadFile(path) // no data is no JWT
	expiry, _ := lifetime.JWT(strings.TrimSpace(string(data)))
	return !expiry.IsZero() && time.Until(expiry) < time.Second
}

func describeEnvironment() string {
	var missing []string
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
		if os.Getenv(name) == "" {
			missing = append(missing, name)
		}
	}
	if missing == nil {
		return "the profile outranks the keys in the environment"
	}
	return "the environment has no " + strings.Join(missing, " or ")
}

// broken marks a fault in the configuration. In mid-run it is most often a
// file being rewritten, which the Renewer outlasts with the keys that it holds.
func (f *fetch) broken(err error) error {
	if f.last == nil {
		return tokensource.Permanent(err)
	}
	return &tokensource.ExpiredTokenError{Err: err, Hint: "put that right, or else " + f.last.route.hint()}
}
