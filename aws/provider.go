package aws

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"

	"github.com/credfresh/credfresh/internal/awsreply"
	"github.com/credfresh/credfresh/tokensource"
)

// FromProvider returns a Source of the keys that p retrieves.
//
// If p is an [awssdk.CredentialsCache], it is emptied before each renewal. A
// cache deeper inside p is out of reach, so prefer [Default] and [AssumeRole]
// where they fit. p may return the errors that a [tokensource.Source] does.
//
// p keeps its own HTTP client, so what [FromLoader] says of redirects and empty
// replies holds here too.
func FromProvider(p awssdk.CredentialsProvider) tokensource.Source[Keys] {
	return seal(newProviderSource(p))
}

func newProviderSource(p awssdk.CredentialsProvider) *providerSource {
	return &providerSource{provider: p, name: "aws credentials provider", hint: "log in again or renew the provider's keys"}
}

type providerSource struct {
	provider   awssdk.CredentialsProvider
	name, hint string
	asked      atomic.Bool
}

func (s *providerSource) String() string { return s.name }

func (s *providerSource) Token(ctx context.Context) (token, error) {
	if s.provider == nil {
		return token{}, tokensource.Permanent(errors.New("the credentials provider is nil"))
	}
	if cache, ok := s.provider.(interface{ Invalidate() }); s.asked.Swap(true) && ok {
		cache.Invalidate()
	}
	return retrieve(ctx, s.provider, s.hint)
}

// retrieve asks one of the SDK's providers. hint says how its login is renewed.
func retrieve(ctx context.Context, p awssdk.CredentialsProvider, hint string) (token, error) {
	creds, err := p.Retrieve(ctx)
	if err != nil {
		if strings.HasPrefix(err.Error(), "failed to refresh cached credentials, ") {
			err = cmp.Or(errors.Unwrap(err), err) // the cache's words add nothing
		}
		return token{}, classify(err, hint)
	}
	return tokenOf(creds, hint)
}

func tokenOf(creds awssdk.Credentials, hint string) (token, error) {
	if !creds.HasKeys() && fromMachine(creds.Source) {
		return token{}, awsreply.ErrEmpty
	}
	if !creds.HasKeys() {
		return token{}, tokensource.Permanent(errors.New("the provider returned no access key ID or no secret access key"))
	}
	t := token{Value: keysOf(creds), Hint: hint}
	if creds.CanExpire {
		// AWS honours an instance's keys past their expiry while it cannot issue new ones.
		t.Expiry, t.ExpiryAssumed = creds.Expires, creds.Source == ec2rolecreds.ProviderName
	}
	return t, nil
}
