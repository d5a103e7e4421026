package aws

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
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
	first token                           // the keys at the route's origin, unless they stay inside the SDK
}

// fetchKey finds the fetch in the context that the SDK's providers pass on.
type fetchKey struct{}

// choosePlan reads the configuration. If that cannot be followed, the last
// plan serves again, as it would in the SDK, which reads only once.
func (f *fetch) choosePlan(ctx context.Context) (err error) {
	if f.plan, err = f.replan(ctx, f.last); err == nil {
		f.hint = f.route.hint()
		f.warned.Store(false)
		return nil
	}
	switch f.plan = f.last.plan; {
	case f.plan == nil:
		return tokensource.Permanent(err)
	case f.route.origin == fromFile && len(f.route.roles) == 0 && f.last.keys.temporary():
		return f.broken(err) // only the file can give newer keys
	}
	if !f.warned.Swap(true) {
		tokensource.Logger(ctx).WarnContext(ctx, "staying with the AWS configuration as it was last read", "reason", redact.Error(err))
	}
	f.hint = fmt.Sprintf("%s (the configuration is used as it was last read, because %v)", f.route.hint(), err)
	f.provider.Invalidate()
	return nil
}

// run fetches the keys.
func (f *fetch) run(ctx context.Context) (t token, err error) {
	switch f.route.origin {
	case fromEnvironment:
		if !f.env.Credentials.HasKeys() {
			return token{}, tokensource.Permanent(errors.New("credential_source is Environment, but " + describeEnvironment()))
		}
		f.first, err = environmentToken(exportedKeys(f.env), f.envNote)
	case fromProcess:
		f.first, err = processToken(ctx, f.route.profile, f.hint)
	case fromFile:
		if f.first, err = fileToken(ctx, f.route.profile, f.last.first); err != nil {
			err = &tokensource.ExpiredTokenError{Err: err, Hint: f.hint}
		}
	}
	if err != nil {
		return token{}, err
	}
	if f.first.Value != (Keys{}) && len(f.route.roles) == 0 {
		f.first.Hint = f.hint
		return f.first, nil
	}

	ctx = context.WithValue(ctx, fetchKey{}, f)
	f.atEnd = func(do func()) func() bool { return context.AfterFunc(ctx, do) }
	if t, err = retrieve(ctx, f.provider, f.hint); err != nil {
		return token{}, f.explain(err)
	}
	if f.route.origin == fromLogin && t.Value == f.last.keys {
		return renewConsoleLogin(ctx, f.provider, t)
	}
	return t, nil
}

// explain adds what only the route can say about a provider's error.
func (f *fetch) explain(err error) error {
	switch status := statusOf(err); {
	case f.route.origin == fromContainer && len(f.route.roles) == 0 && status == http.StatusForbidden,
		f.route.origin == fromWebIdentity && status == 0 && missing(f.route.detail),
		// Servers other than AWS's have no code of their own for this.
		f.route.origin == fromWebIdentity && status == http.StatusBadRequest && pastItsExpiry(f.route.detail):
		return &tokensource.ExpiredTokenError{Err: err, Hint: f.hint}
	case f.route.origin == fromInstance && !f.last.settled() && f.route.fellThrough() && (status == 0 || tokensource.IsFatal(err)):
		// Most likely this is no instance, and the keys were meant to be elsewhere.
		return tokensource.Permanent(fmt.Errorf("found no keys: %s; %s; and instance metadata gave none: %s",
			describeEnvironment(), f.files().describe(f.profile()), err.Error()))
	}
	return err
}

// missing tells what the SDK's error about a token file says only in words.
func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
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

// broken is the error of a configuration that has gone wrong in mid-run. Most
// often a file is being rewritten, which the Renewer outlasts with the keys that it holds.
func (f *fetch) broken(err error) error {
	return &tokensource.ExpiredTokenError{Err: err, Hint: "put that right, or else " + f.route.hint()}
}
