package source

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/profiles"
	"github.com/credfresh/credfresh/internal/awsreply"
	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/tokensource"
)

// awsLogins opens the logins that the environment and the AWS files hold.
type awsLogins struct {
	*Request
	env    childenv.Env
	files  *profiles.Files
	region string

	mayPrompt bool // false once the program may have the terminal
}

func newAWSLogins(r *Request) (*awsLogins, error) {
	env := childenv.Current()
	files, err := env.AWSProfiles()
	if err != nil {
		return nil, tokensource.Permanent(err)
	}
	return &awsLogins{r, env, files, regionKey.Get(r.Settings), true}, nil
}

// An awsChain is a Source of keys, and the Renewers that it stands on.
type awsChain struct {
	source  tokensource.Source[aws.Keys]
	options []tokensource.Option
	parents []io.Closer
	login   credential.Login
}

// assume adds a role to the end of the chain.
func (c *awsChain) assume(cfg awssdk.Config, arn string, options []tokensource.Option, optFns ...func(*stscreds.AssumeRoleOptions)) {
	parent := tokensource.New(c.source, options...)
	c.source, c.parents = aws.AssumeRole(cfg, parent, arn, optFns...), append(c.parents, parent)
	c.login.Derived = true
}

// chainFor returns the keys of a profile, or with none those that the SDK finds. It may ask for an MFA code.
func (l *awsLogins) chainFor(ctx context.Context, profile string, underRole bool) (*awsChain, error) {
	chain := &awsChain{source: l.find(profile), login: l.loginOf(ctx, profile, underRole)}
	origin, roles := l.chainOf(profile)
	if origin.Get("credential_process") != "" {
		chain.options = timeToAnswer()
	}
	if origin != nil && slices.ContainsFunc(roles, needsMFA) {
		if err := l.useMFA(ctx, chain, origin, roles, l.innerOptions(chain.options...)); err != nil {
			return nil, err
		}
		chain.options = append(chain.options, tokensource.WithName("aws profile "+l.env.AWSProfile(profile)))
	}
	return chain, nil
}

// openLater opens a profile that a running program has asked for.
func (l *awsLogins) openLater(ctx context.Context, profile string) (*credential.Credential, error) {
	spec := &credential.Spec{Type: l.Type, Kind: l.Kind}
	later := &awsLogins{Request: &Request{Spec: spec, Run: l.Run, Extra: l.Extra}, env: l.env, files: l.files}
	chain, err := later.chainFor(ctx, profile, false)
	if err != nil {
		return nil, err
	}
	return later.credential(chain, profile), nil
}

func (l *awsLogins) credential(chain *awsChain, profile string) *credential.Credential {
	src := &verifiedKeys{source: chain.source, config: func(ctx context.Context) (awssdk.Config, error) { return l.config(ctx, profile) }}
	cred := credential.OfKeys(l.Spec, tokensource.New(src, l.options(chain.options...)...))
	cred.Owned, cred.Login = chain.parents, chain.login
	cred.Refusal = func(v credential.Value) error { return src.refusal(v.Value.Keys) }
	cred.Identify = func(ctx context.Context, v credential.Value) (account, arn string) {
		who, _ := src.callSTS(ctx, v.Value.Keys) // other S3 services cannot say
		return who.AccountID, who.ARN
	}
	return cred
}

// fromEnvironment reports whether variables outrank the files, as they do
// unless a profile is asked for.
func (l *awsLogins) fromEnvironment(profile string) bool {
	return profile == "" && (l.hasEnvironmentKeys() || l.env.Get("AWS_WEB_IDENTITY_TOKEN_FILE") != "")
}

func (l *awsLogins) hasEnvironmentKeys() bool {
	return l.env.Get("AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY") != "" && l.env.Get("AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY") != ""
}

// chainOf returns the profiles that the keys pass through, if any.
func (l *awsLogins) chainOf(profile string) (origin *profiles.Profile, roles []*profiles.Profile) {
	if l.fromEnvironment(profile) {
		return nil, nil
	}
	return l.files.Chain(l.env.AWSProfile(profile))
}

// find returns the Source of the keys that the SDK would find.
func (l *awsLogins) find(profile string) tokensource.Source[aws.Keys] {
	return aws.Default(l.loadOptions(profile)...)
}

func (l *awsLogins) loadOptions(profile string) []func(*config.LoadOptions) error {
	configPath, credentialsPath := l.env.AWSFiles()
	return []func(*config.LoadOptions) error{
		config.WithRegion(l.region),
		config.WithSharedConfigProfile(profile),
		config.WithSharedConfigFiles([]string{configPath}),
		config.WithSharedCredentialsFiles([]string{credentialsPath}),
	}
}

// config returns a profile's settings for a client of STS, with no keys.
func (l *awsLogins) config(ctx context.Context, profile string) (awssdk.Config, error) {
	cfg, err := l.statedConfig(ctx, profile)
	cfg.Region = cmp.Or(cfg.Region, "us-east-1")
	return cfg, err
}

// statedConfig is config with no default for the region.
func (l *awsLogins) statedConfig(ctx context.Context, profile string) (awssdk.Config, error) {
	cfg, err := aws.LoadConfig(ctx, append(l.loadOptions(profile), config.WithCredentialsProvider(awssdk.AnonymousCredentials{}))...)
	if err != nil {
		return cfg, tokensource.Permanent(err)
	}
	cfg.APIOptions = append(cfg.APIOptions, awsreply.RefuseEmpty)

	// The SDK's client follows a 307, and would take an MFA code along.
	sdk, ok := cfg.HTTPClient.(*awshttp.BuildableClient)
	if !ok {
		sdk = awshttp.NewBuildableClient()
	}
	cfg.HTTPClient = issuer.WithoutRedirects(&http.Client{Transport: sdk.GetTransport()})
	return cfg, nil
}
