package aws

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// A fetch is one pass along the chain.
type fetch struct {
	*chain
	*plan
	last  outcome
	hint  string
	atEnd func(func()) (stop func() bool) // runs a function when the fetch's context ends
	first token                           // the keys at the path's origin, unless they stay inside the SDK

	fileBroken bool // the file with the keys cannot be followed as it stands
}

// fetchKey finds the fetch in the context that the SDK's providers pass on.
type fetchKey struct{}

// choosePlan reads the configuration. If that cannot be followed, the last
// plan serves again, as it would in the SDK, which reads only once.
func (f *fetch) choosePlan(ctx context.Context) (err error) {
	if f.plan, err = f.replan(ctx, f.last); err == nil {
		f.hint = f.path.hint()
		f.warned.Store(false)
		if f.misread != nil {
			tokensource.Logger(ctx).WarnContext(ctx, "ignoring a part of the AWS profile, as the AWS SDK does", "reason", f.misread)
		}
		return nil
	}
	switch f.plan = f.last.plan; {
	case f.plan == nil:
		return tokensource.Permanent(err)
	case f.path.origin == fromFile && len(f.path.roles) == 0 && f.last.keys.temporary():
		f.fileBroken = true
		return brokenConfiguration(err, f.path.hint()) // only the file can give newer keys
	}
	if !f.warned.Swap(true) {
		tokensource.Logger(ctx).WarnContext(ctx, "staying with the AWS configuration as it was last read", "reason", redact.Error(err))
	}
	f.hint = fmt.Sprintf("%s (the configuration is used as it was last read, because %v)", f.path.hint(), err)
	f.fileBroken = f.path.origin == fromFile
	f.provider.Invalidate()
	return nil
}

// run fetches the keys.
func (f *fetch) run(ctx context.Context) (t token, err error) {
	switch f.path.origin {
	case fromEnvironment:
		if !f.env.Credentials.HasKeys() {
			return token{}, tokensource.Permanent(errors.New("credential_source is Environment, but " + describeEnvironment()))
		}
		f.first, err = environmentToken(exportedKeys(f.env), f.envExpiry)
	case fromProcess:
		f.first, err = processToken(ctx, f.command, f.path.profile.Profile, f.hint)
	case fromFile:
		if f.first, err = fileToken(ctx, f.path.profile, f.last.first); err != nil {
			f.fileBroken, err = true, &tokensource.ExpiredTokenError{Err: err, Hint: f.hint}
		}
	}
	if err != nil {
		return token{}, err
	}
	if f.first.Value != (Keys{}) && len(f.path.roles) == 0 {
		f.first.Hint = f.hint
		return f.first, nil
	}

	ctx = context.WithValue(ctx, fetchKey{}, f)
	f.atEnd = func(do func()) func() bool { return context.AfterFunc(ctx, do) }
	if f.path.origin == fromWebIdentity || f.path.origin == fromContainer {
		return f.tokens.exchange(ctx, f.retrieve)
	}
	if t, err = f.retrieve(ctx); err != nil {
		return token{}, err
	}
	if f.path.origin == fromLogin && t.Value == f.last.keys {
		return renewConsoleLogin(ctx, f.provider, t)
	}
	return t, nil
}

func (f *fetch) retrieve(ctx context.Context) (token, error) {
	t, err := retrieve(ctx, f.provider, f.hint)
	if err != nil {
		return token{}, f.explain(err)
	}
	return t, nil
}

// explain adds what only the path can say about a provider's error.
func (f *fetch) explain(err error) error {
	status, refused := statusOf(err), tokensource.IsFatal(err)
	atOrigin := len(f.path.roles) == 0 || errors.As(err, new(*originError))
	switch origin := f.path.origin; {
	case tokensource.NeedsLogin(err) && origin != fromInstance:
	case origin == fromContainer && atOrigin && refused && status == http.StatusForbidden:
		return &tokensource.ExpiredTokenError{Err: err, Hint: f.hint}
	case origin == fromInstance && !f.last.settled() && f.path.fellThrough() && (status == 0 || status == http.StatusNotFound || refused):
		// Most likely this is no instance, and the keys were meant to be elsewhere.
		return tokensource.Permanent(fmt.Errorf("found no keys: %s; %s; and instance metadata gave none: %s",
			describeEnvironment(), f.files().describe(f.profile()), err.Error()))
	}
	return err
}

// rewriteWindow returns how long to allow for err meaning only that a file
// which has worked is being written.
func (f *fetch) rewriteWindow(err error) time.Duration {
	switch {
	case f.last.keys == Keys{}, !tokensource.NeedsLogin(err):
		return 0
	case f.fileBroken, errors.As(err, new(*json.SyntaxError)): // the aws CLI rewrites a cached login in place
		return sharedFileWindow
	}
	return 0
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
