package aws

import (
	"cmp"
	"fmt"
	"slices"
	"time"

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
	cfg.Retryer, cfg.RetryMaxAttempts = newFetchRetryer(cfg.Retryer, cfg.RetryMaxAttempts), 0
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), awsreply.RefuseEmpty)
	cfg.HTTPClient = withoutRedirects(cfg.HTTPClient)
	role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), roleARN, func(o *stscreds.AssumeRoleOptions) {
		for _, apply := range optFns {
			apply(o)
		}
		o.Duration = cmp.Or(o.Duration, roleDuration)
		o.RoleSessionName = cmp.Or(o.RoleSessionName, newSessionName())
	})
	return &providerSource{provider: role, name: "aws role " + roleARN, hint: "check that the role may still be assumed"}
}

func newSessionName() string { return fmt.Sprintf("credfresh-%d", time.Now().UnixNano()) }
