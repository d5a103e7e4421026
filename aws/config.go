package aws

import (
	"context"
	"reflect"
	"slices"
	"sync/atomic"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/middleware"

	"github.com/credfresh/credfresh/tokensource"
)

// LoadConfig is [config.LoadDefaultConfig] with keys that stay fresh: it
// applies [Configure] with a Renewer of [Default]. Like the SDK's, it fetches
// no keys until a request needs them, and nothing has to be closed.
func LoadConfig(ctx context.Context, optFns ...func(*config.LoadOptions) error) (awssdk.Config, error) {
	l, err := newLoader(optFns)
	if err != nil {
		return awssdk.Config{}, err
	}
	cfg, err := l.load(ctx, func(*config.LoadOptions) {})
	if err != nil {
		return awssdk.Config{}, err
	}
	if awssdk.IsCredentialsProvider(cfg.Credentials, awssdk.AnonymousCredentials{}) {
		return cfg, nil
	}
	source := l.source()
	if c, ok := source.(*chain); ok {
		c.beginAt(cfg)
	}
	Configure(&cfg, tokensource.New(source))
	return cfg, nil
}

// Configure makes every client later built from cfg sign with r's keys. It
// replaces an earlier Configure, and leaves copies of cfg as they were.
//
// When a service says that the keys have expired, they are replaced and the
// request is signed and sent once more, whatever the retryer allows. If no
// other keys can be had, the call ends in a [*tokensource.ExpiredTokenError],
// in which [errors.As] still finds the service's error. All other errors are
// the retryer's business, as before.
//
// Do not wrap cfg.Credentials in an [awssdk.CredentialsCache] afterwards: it
// would go on serving keys that r has replaced.
func Configure(cfg *awssdk.Config, r *tokensource.Renewer[Keys]) {
	cfg.Credentials = &provider{renewer: r}
	if !slices.ContainsFunc(cfg.APIOptions, isHook) {
		cfg.APIOptions = append(slices.Clip(cfg.APIOptions), hook)
	}
}

func isHook(option func(*middleware.Stack) error) bool {
	return reflect.ValueOf(option).Pointer() == reflect.ValueOf(hook).Pointer()
}

// A provider is a Renewer in the SDK's form.
type provider struct {
	renewer  *renewer
	warnedAt atomic.Int64 // the expiry, in Unix seconds, of the last keys found too short for a presigned URL
}

// Retrieve returns usable keys, and tells the running call where they came from.
func (p *provider) Retrieve(ctx context.Context) (awssdk.Credentials, error) {
	t, err := p.renewer.Token(ctx)
	if err != nil {
		return awssdk.Credentials{}, &noKeysError{err}
	}
	switch caller := middleware.GetStackValue(ctx, callKey{}).(type) {
	case *call:
		caller.signer.Store(&signer{p.renewer, t})
	case urlLifetime:
		t = p.outlast(ctx, t, caller)
	}
	return sdkCredentials(t), nil
}

// A noKeysError is a Renewer's error on its way through the SDK.
type noKeysError struct{ err error }

func (e *noKeysError) Error() string { return e.err.Error() }
func (e *noKeysError) Unwrap() error { return e.err }
