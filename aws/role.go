package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/internal/workload"
	"github.com/credfresh/credfresh/tokensource/oidc"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/credfresh/credfresh/internal/awsreply"
	"github.com/credfresh/credfresh/tokensource"
)

// roleDuration is the AWS CLI's default, and one that every role allows.
const roleDuration = time.Hour

// AssumeRole returns a Source of keys for a role, assumed with parent's keys.
// Any number of roles may share one parent. When the parent's login ends, the
// role's error wraps the parent's and repeats its hint. A fetch does not wait
// out the parent's grace, so give the role's Renewer its own.
//
// cfg supplies the region, the endpoint and the HTTP client; its credentials
// are not used, and its retryer sees only refusals such as AccessDenied. Unless
// optFns say otherwise, the keys last an hour and every renewal has the same
// session name.
func AssumeRole(cfg awssdk.Config, parent *tokensource.Renewer[Keys], roleARN string, optFns ...func(*stscreds.AssumeRoleOptions)) tokensource.Source[Keys] {
	Configure(&cfg, parent)
	role := stscreds.NewAssumeRoleProvider(fetchClient(cfg), roleARN, func(o *stscreds.AssumeRoleOptions) {
		for _, apply := range optFns {
			apply(o)
		}
		o.Duration = cmp.Or(o.Duration, roleDuration)
		o.RoleSessionName = cmp.Or(o.RoleSessionName, newSessionName())
	})
	return seal(&providerSource{provider: role, name: "aws role " + roleARN, hint: "check that the role may still be assumed"})
}

// WebIdentity returns a Source of keys for a role, assumed with a new assertion
// each time, such as one from [oidc.GitHubActions] or [oidc.File]. If the
// assertion has run out and STS refuses it, the login has ended.
//
// cfg and optFns are used as by [AssumeRole]. No keys are needed.
func WebIdentity(cfg awssdk.Config, roleARN string, assertion oidc.Assertion, optFns ...func(*stscreds.WebIdentityRoleOptions)) tokensource.Source[Keys] {
	const hint = "have the platform issue a new OIDC token"
	roleARN = input.Trim(roleARN)
	name := "aws role " + roleARN
	if roleARN == "" || assertion == nil {
		return sealed.Failing[Keys](name, errors.New("a web identity needs a role's ARN and an assertion"))
	}
	cfg.Credentials = awssdk.AnonymousCredentials{}
	client, session, exchanger := fetchClient(cfg), newSessionName(), &workload.Exchanger[Keys]{Hint: hint}
	exchange := func(ctx context.Context, assertion string) (token, error) {
		return retrieve(ctx, stscreds.NewWebIdentityRoleProvider(client, roleARN, identityToken(assertion), func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName = session
			for _, apply := range optFns {
				apply(o)
			}
		}), hint)
	}
	return sealed.Source(name, func(ctx context.Context) (token, error) { return exchanger.Do(ctx, assertion, exchange) })
}

// An identityToken is an assertion in the SDK's form.
type identityToken string

func (t identityToken) GetIdentityToken() ([]byte, error) { return []byte(t), nil }

// fetchClient returns an STS client for use within a fetch.
func fetchClient(cfg awssdk.Config) *sts.Client {
	cfg.Retryer, cfg.RetryMaxAttempts = newFetchRetryer(cfg.Retryer, cfg.RetryMaxAttempts), 0
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), limitReply, awsreply.RefuseEmpty)
	cfg.HTTPClient = withoutRedirects(cfg.HTTPClient)
	return sts.NewFromConfig(cfg)
}

func newSessionName() string { return fmt.Sprintf("credfresh-%d", time.Now().UnixNano()) }
