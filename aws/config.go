package aws

import (
	"context"
	"reflect"
	"slices"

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
	source := l.source()
	var cfg awssdk.Config
	if c, ok := source.(*chain); ok {
		cfg, err = c.begin(ctx)
	} else {
		cfg, err = l.load(ctx, func(*config.LoadOptions) {})
	}
	if err != nil {
		return awssdk.Config{}, err
	}
	if given, ok := l.options.Credentials.(*provider); ok {
		Configure(&cfg, given.renewer) // another configuration's, which is fresh already
	} else if !awssdk.IsCredentialsProvider(cfg.Credentials, awssdk.AnonymousCredentials{}) {
		Configure(&cfg, tokensource.New(seal(source)))
	}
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
func Configure(cfg *awssdk.Config, r *tokensource.Renewer[Keys]) {
	cfg.Credentials = &provider{renewer: r}
	if !slices.ContainsFunc(cfg.APIOptions, isHook) {
		cfg.APIOptions = append(slices.Clip(cfg.APIOptions), hook)
	}
}

func isHook(option func(*middleware.Stack) error) bool {
	return reflect.ValueOf(option).Pointer() == reflect.ValueOf(hook).Pointer()
}
