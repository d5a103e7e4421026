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
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"

	"github.com/credfresh/credfresh/internal/lifetime"
	"github.com/credfresh/credfresh/tokensource"
)

// A fetch is one pass along the chain.
type fetch struct {
	*chain
	last *outcome

	cfg    awssdk.Config
	shared config.SharedConfig
	route  route
	first  token // the keys at the route's origin, unless they stay inside the SDK
}

// plan loads the configuration and checks that it leads where it did before.
// It asks nobody for keys, so a file that is missing for a moment cannot send
// a request to the next step of the chain.
func (f *fetch) plan(ctx context.Context) (err error) {
	var name string
	load := func() {
		f.cfg, err = f.load(ctx, func(o *config.LoadOptions) {
			o.SharedConfigProfile = name
			f.tune(o)
		})
	}
	// A profile asked for by name outranks whatever the environment has gained since the start.
	if f.options.SharedConfigProfile != "" || f.env.WebIdentityTokenFilePath == "" {
		name = f.profile()
	}
	load()
	if _, absent := errors.AsType[config.SharedConfigProfileNotExistError](err); absent && name != f.options.SharedConfigProfile {
		name = "" // the default profile need not exist
		load()
	}
	if err != nil {
		return err
	}

	var env config.EnvConfig
	env, f.shared = sourcesOf(f.cfg)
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
		if !f.env.Credentials.HasKeys() {
			return token{}, tokensource.Permanent(errors.New("credential_source is Environment, but " + describeEnvironment()))
		}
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
		return renewConsoleLogin(ctx, cache, t)
	}
	return t, nil
}

// renewConsoleLogin goes past the keys that "aws login" keeps on disk, which
// the SDK renews early only if they are reported stale. If it cannot, it
// returns them again and gives the reason to the logger alone.
func renewConsoleLogin(ctx context.Context, cache *awssdk.CredentialsCache, stale token) (token, error) {
	var reason atomic.Pointer[error]
	ctx = middleware.SetLogger(ctx, logging.LoggerFunc(func(_ logging.Classification, _ string, args ...any) {
		for _, arg := range args {
			if err, ok := arg.(error); ok {
				reason.Store(&err)
			}
		}
	}))
	cache.InvalidateCredentials(sdkCredentials(stale))
	t, err := retrieve(ctx, cache, stale.Hint)
	switch why := reason.Load(); {
	case err != nil || t.Value != stale.Value:
		return t, err
	case why != nil:
		return token{}, classify(*why, stale.Hint)
	}
	return stale, nil
}

// explain adds what only the route can say about a provider's error.
func (f *fetch) explain(err error) error {
	switch status := statusOf(err); {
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
