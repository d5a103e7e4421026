package source

import (
	"cmp"
	"context"
	"strings"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/tokensource"
)

// derivedConfig returns the SDK's settings for a token that is made with the keys of "from".
// A wrong region would show only as a refused login, so none is made up. implied,
// if set, is one that the credential's other settings give away.
func derivedConfig(ctx context.Context, r *Request, implied string) (awssdk.Config, error) {
	l, err := newAWSLogins(r)
	if err != nil {
		return awssdk.Config{}, err
	}
	l.region = cmp.Or(l.region, implied)
	var profile string
	for parent := r.From; parent != nil; parent = parent.From {
		l.region, profile = cmp.Or(l.region, regionKey.Get(parent.Settings)), cmp.Or(profile, profileKey.Get(parent.Settings))
	}
	cfg, err := l.statedConfig(ctx, profile)
	if cfg.Region = strings.ToLower(cfg.Region); err == nil && cfg.Region == "" {
		err = tokensource.Permanent(r.Settings.Errorf("add the key region, since neither from, the environment nor the profile has one"))
	}
	return cfg, err
}

// derived returns the credential of a token that is made with the keys of "from".
func (r *Request) derived(src tokensource.Source[string]) *credential.Credential {
	cred := r.Token(src)
	cred.Login = r.Parent.Login
	cred.Login.Derived = true
	cred.Identify = func(ctx context.Context, _ credential.Value) (account, identity string) {
		keys, err := r.Parent.Get(ctx)
		if err != nil || r.Parent.Identify == nil {
			return "", ""
		}
		return r.Parent.Identify(ctx, keys)
	}
	return cred
}
