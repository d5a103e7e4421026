package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
)

// A plan is one reading of the configuration: the path that it takes, and the
// SDK's providers for that path. Making one asks nobody for keys, so a file
// that is missing for a moment cannot send a request to the next step of the chain.
type plan struct {
	path     credentialPath
	shared   *config.SharedConfig
	config   awssdk.Config
	endpoint *string // for all services, by the environment or the profile
	provider *awssdk.CredentialsCache
	command  string // the credential_process, if the path begins with one
	misread  error  // about a part of the profile that the SDK has passed over
}

// planOf returns the plan of a configuration that was loaded with [chain.configureProviders].
func planOf(cfg awssdk.Config, named bool) *plan {
	env, shared := sourcesOf(cfg)
	cache, _ := cfg.Credentials.(*awssdk.CredentialsCache) // the SDK wraps every step of its chain in one
	return &plan{path: findPath(env, &shared, named), shared: &shared, config: cfg, provider: cache}
}

// replan reads the configuration anew, and fails unless it leads where it did before.
func (c *chain) replan(ctx context.Context, last outcome) (*plan, error) {
	// A profile asked for by name outranks whatever the environment has gained since the start.
	var name string
	if c.options.SharedConfigProfile != "" || c.env.WebIdentityTokenFilePath == "" {
		name = c.profile()
	}
	load := func() (awssdk.Config, error) {
		return c.load(ctx, func(o *config.LoadOptions) {
			c.configureProviders(o)
			o.SharedConfigProfile, o.Retryer = name, c.retryer(last.plan)
			if last.plan != nil {
				o.Region = last.plan.config.Region // which may have cost a request to instance metadata
			}
		})
	}
	cfg, err := load()
	if errors.As(err, new(config.SharedConfigProfileNotExistError)) && name != c.options.SharedConfigProfile {
		name = "" // the default profile need not exist
		cfg, err = load()
	}
	if err != nil {
		return nil, err
	}

	p := planOf(cfg, name != "")
	if c.options.BaseEndpoint == "" {
		p.endpoint = cfg.BaseEndpoint
	}
	if p.path.origin == fromProcess {
		p.command = c.files().processCommand(p.path.profile)
	}
	if last.keys == (Keys{}) && p.path.profile != nil && !c.respelled(cfg) {
		p.misread = c.files().misreadProfile(c.profile())
	}
	switch {
	case !p.path.same(findPath(c.env, p.shared, name != "")),
		p.path.profile != nil && cmp.Or(p.shared.Profile, c.profile()) != c.profile():
		return nil, errors.New("the AWS variables in the environment have changed since the configuration was loaded")
	case !last.settled():
		return p, c.checkHidden(p)
	case p.path.same(last.plan.path):
		return p, nil
	case p.path.String() == last.plan.path.String():
		return nil, fmt.Errorf("the keys came from %v, which has since been changed", p.path)
	}
	return nil, fmt.Errorf("the keys came from %v and would now come from %v (%s)", last.plan.path, p.path, c.files().describe(c.profile()))
}

// retryer returns the retryer for fetches. last may be nil.
func (c *chain) retryer(last *plan) func() awssdk.Retryer {
	attempts := cmp.Or(c.options.RetryMaxAttempts, c.env.RetryMaxAttempts)
	if last != nil {
		attempts = cmp.Or(attempts, last.shared.RetryMaxAttempts)
	}
	return newFetchRetryer(c.options.Retryer, attempts)
}

// checkHidden fails if p took the chain's last resort only because a file's encoding or a header hid the profile.
func (c *chain) checkHidden(p *plan) error {
	if !p.path.fellThrough() {
		return nil
	}
	return c.files().checkHidden(c.profile())
}
