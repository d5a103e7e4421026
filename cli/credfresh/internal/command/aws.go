package command

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/profiles"
	"github.com/credfresh/credfresh/internal/awsreply"
	"github.com/credfresh/credfresh/tokensource"
)

// promptTimeout gives a person the time to answer a credential_process.
const promptTimeout = 5 * time.Minute

// awsLogins makes the AWS credentials of one run.
type awsLogins struct {
	*source
	env   childenv.Env
	files *profiles.Files

	mayPrompt bool                                      // false once the program may have the terminal
	sessions  map[mfaDevice]tokensource.Token[aws.Keys] // so that profiles share one code
}

func (s *source) awsLogins() (*awsLogins, error) {
	env := childenv.Current()
	files, err := env.AWSProfiles()
	if err != nil {
		return nil, tokensource.Permanent(err)
	}
	return &awsLogins{s, env, files, true, map[mfaDevice]tokensource.Token[aws.Keys]{}}, nil
}

// awsKeys opens the one credential that the flags name.
func (s *source) awsKeys(ctx context.Context) opener[aws.Keys] {
	return func(options ...tokensource.Option) (credential[aws.Keys], error) {
		logins, err := s.awsLogins()
		if err != nil {
			return credential[aws.Keys]{}, err
		}
		return logins.open(ctx, s.profile(), s.role, options...)
	}
}

// An awsChain is a Source of keys, and the Renewers that it stands on.
type awsChain struct {
	source  tokensource.Source[aws.Keys]
	parents []io.Closer
	facts   loginFacts
}

// assume adds a role to the end of the chain.
func (c *awsChain) assume(cfg awssdk.Config, arn string, options []tokensource.Option, optFns ...func(*stscreds.AssumeRoleOptions)) {
	parent := tokensource.New(c.source, options...)
	c.source, c.parents = aws.AssumeRole(cfg, parent, arn, optFns...), append(c.parents, parent)
	c.facts.derived = true
}

// open returns the keys of a profile, or with none those that the SDK finds,
// and then assumes the role, if there is one. It may ask for an MFA code.
func (l *awsLogins) open(ctx context.Context, profile, role string, options ...tokensource.Option) (credential[aws.Keys], error) {
	options = l.options(slices.Clip(options))
	chain := &awsChain{}
	if role != "" && l.usesOIDC() {
		if l.files.Profile(profile) == nil {
			profile = "" // it is only a name for the role
		}
		var err error
		if chain.source, err = l.webIdentity(ctx, profile, role); err != nil {
			return credential[aws.Keys]{}, err
		}
		return l.credential(chain, profile, options), nil
	}

	origin, roles := l.chainOf(profile)
	if origin.Get("credential_process") != "" && hasTerminal() {
		options = append(options, tokensource.WithFetchTimeout(promptTimeout))
	}
	chain.source, chain.facts = l.find(profile), l.factsOf(ctx, profile)
	if origin != nil && slices.ContainsFunc(roles, needsMFA) {
		if err := l.useMFA(ctx, chain, origin, roles, options); err != nil {
			return credential[aws.Keys]{}, err
		}
		options = append(options, tokensource.WithName("aws profile "+l.env.AWSProfile(profile)))
	}
	if role != "" {
		cfg, err := l.config(ctx, profile)
		if err != nil {
			return credential[aws.Keys]{}, err
		}
		chain.assume(cfg, role, options, func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = l.env.Get("AWS_ROLE_SESSION_NAME") })
		options = append(options, tokensource.WithName("aws role "+role))
	}
	return l.credential(chain, profile, options), nil
}

func (l *awsLogins) credential(chain *awsChain, profile string, options []tokensource.Option) credential[aws.Keys] {
	src := &verifiedKeys{source: chain.source, config: func(ctx context.Context) (awssdk.Config, error) { return l.config(ctx, profile) }}
	return credential[aws.Keys]{
		Renewer: tokensource.New(src, options...), refusal: src.refusal, parents: chain.parents,
		login: chain.facts,
		identify: func(ctx context.Context, keys aws.Keys) (account, arn string) {
			who, _ := src.callSTS(ctx, keys) // other S3 services cannot say
			return who.AccountID, who.ARN
		},
	}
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
		config.WithSharedConfigProfile(profile),
		config.WithSharedConfigFiles([]string{configPath}),
		config.WithSharedCredentialsFiles([]string{credentialsPath}),
	}
}

// config returns a profile's settings for a client of STS, with no keys.
func (l *awsLogins) config(ctx context.Context, profile string) (awssdk.Config, error) {
	cfg, err := aws.LoadConfig(ctx, append(l.loadOptions(profile), config.WithCredentialsProvider(awssdk.AnonymousCredentials{}))...)
	if err != nil {
		return cfg, tokensource.Permanent(err)
	}
	cfg.Region = cmp.Or(cfg.Region, "us-east-1")
	cfg.APIOptions = append(cfg.APIOptions, awsreply.RefuseEmpty)

	// The SDK's client follows a 307, and would take an OIDC token or an MFA code along.
	sdk, ok := cfg.HTTPClient.(*awshttp.BuildableClient)
	if !ok {
		sdk = awshttp.NewBuildableClient()
	}
	cfg.HTTPClient = &http.Client{Transport: sdk.GetTransport(), CheckRedirect: noRedirect}
	return cfg, nil
}

func noRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
