package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/logincreds"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"

	"github.com/credfresh/credfresh/internal/rewrite"
	"github.com/credfresh/credfresh/tokensource"
)

const loaderHint = "log in again, or renew the keys that the program is configured with"

// FromLoader returns a Source of the keys in the configuration that load
// returns. It is for a program that has its own way to make one, such as
// GetAwsConfig in hashicorp/aws-sdk-go-base. load is called anew for each
// renewal, so it reads renewed files and its caches start empty. It should not
// try the keys out, since a retryer may spend minutes on expired ones.
//
// Failures are judged as for [LoadConfig], even if load keeps only the text of
// the SDK's error. load may also return the errors that a [tokensource.Source] does.
//
// FromLoader cannot pin a chain that it does not see: if a profile comes to
// name another role, renewals follow it. It does refuse keys of another
// account than the first, and a fall to a container's or an instance's own keys.
//
// Nor can it guard requests that load's own clients make. The SDK's follow a 307
// or 308 from SSO or the container endpoint, and may take the login's token along;
// they follow none from STS. To prevent that, give [config.WithHTTPClient] and
// [config.WithEndpointCredentialOptions] a client that follows no redirect. Older
// SDKs also panic on a success with no keys in it. [Default] is safe from both.
func FromLoader(load func(context.Context) (awssdk.Config, error)) tokensource.Source[Keys] {
	return seal(&loaderSource{load: load})
}

type loaderSource struct {
	load    func(context.Context) (awssdk.Config, error)
	last    atomic.Pointer[loaded]
	retrier rewrite.Retrier[Keys]
}

// loaded is what a successful load led to.
type loaded struct {
	token    token
	provider string // the SDK's name for where the keys came from
	account  account
}

func (*loaderSource) String() string { return "aws credentials" }

func (s *loaderSource) Token(ctx context.Context) (token, error) {
	if s.load == nil {
		return token{}, tokensource.Permanent(errors.New("the function that loads the configuration is nil"))
	}
	return s.retrier.Do(ctx, s.attempt)
}

func (s *loaderSource) attempt(ctx context.Context) (token, time.Duration, error) {
	last := s.last.Load()
	next, err := s.fetch(ctx, cmp.Or(last, &loaded{token: token{Hint: loaderHint}}))
	switch {
	case tokensource.NeedsLogin(err) && last != nil && statusOf(err) == 0:
		return token{}, sharedFileWindow, err
	case err != nil:
		return token{}, 0, err
	}
	s.last.Store(next)
	return next.token, 0, nil
}

func (s *loaderSource) fetch(ctx context.Context, last *loaded) (*loaded, error) {
	cfg, err := s.load(ctx)
	if err == nil && cfg.Credentials == nil {
		return nil, tokensource.Permanent(errors.New("the loaded configuration has no credentials"))
	}
	var creds awssdk.Credentials
	if err == nil {
		creds, err = cfg.Credentials.Retrieve(ctx)
	}
	if err != nil {
		return nil, last.explain(err)
	}

	if last.provider != "" && !fromMachine(last.provider) && fromMachine(creds.Source) {
		return nil, last.broken(fmt.Errorf("the keys came from %s and would now come from %s", last.provider, creds.Source))
	}
	env, profile := sourcesOf(cfg)
	next, path := &loaded{provider: creds.Source}, findPath(env, &profile, true)
	if next.token, err = last.tokenFrom(ctx, cfg, path, creds); err != nil {
		return nil, err
	}
	keys := next.token.Value
	next.account, err = last.account.follow(ctx, cfg, accountOf(keys, path), keys, last.token.Hint)
	return next, err
}

// tokenFrom adds what the files and the environment say about the keys.
func (last *loaded) tokenFrom(ctx context.Context, cfg awssdk.Config, path credentialPath, creds awssdk.Credentials) (token, error) {
	switch {
	case creds.Source == config.CredentialsSourceName:
		return environmentToken(keysOf(creds), expiryHintInEnvironment())
	case path.origin == fromFile && keysOf(creds) == keysOf(path.profile.Credentials):
		t, err := fileToken(ctx, path.profile, last.token.Value)
		if err != nil {
			return token{}, &tokensource.ExpiredTokenError{Err: err, Hint: path.hint()}
		}
		t.Hint = path.hint()
		return t, nil
	case path.origin == fromSSO && creds.Source == ssocreds.ProviderName:
		return tokenOf(creds, path.hint())
	case path.origin == fromLogin && creds.Source == logincreds.ProviderName:
		t, err := tokenOf(creds, path.hint())
		if cache, ok := cfg.Credentials.(*awssdk.CredentialsCache); ok && err == nil && t.Value == last.token.Value {
			return renewConsoleLogin(ctx, cache, t)
		}
		return t, err
	}
	return tokenOf(creds, loaderHint)
}

// noLogin is what the SDK says, at any depth and perhaps only as text, when the
// files and the environment lead to no keys.
var noLogin = []string{"failed to get shared config profile", "partial credentials found", "failed to load assume role", "no EC2 IMDS role found"}

// explain marks an error from load or from its provider.
func (last *loaded) explain(err error) error {
	marked := classify(err, last.token.Hint)
	switch text := marked.Error(); {
	case fromMachine(last.provider), statusOf(err)/100 == 5 && last.provider == "",
		!slices.ContainsFunc(noLogin, func(words string) bool { return strings.Contains(text, words) }):
		return marked
	case last.token.Value == Keys{}:
		return tokensource.Permanent(marked)
	}
	return last.broken(marked)
}

func (last *loaded) broken(err error) error { return brokenConfiguration(err, last.token.Hint) }

// fromMachine reports whether a provider is one of the chain's last resorts.
func fromMachine(provider string) bool {
	return provider == ec2rolecreds.ProviderName || provider == endpointcreds.ProviderName
}
