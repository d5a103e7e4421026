package aws

import (
	"cmp"
	"context"
	"strings"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// tune fits the SDK's providers to being used once each. The user's own
// options for them run last, and so win.
func (f *fetch) tune(o *config.LoadOptions) {
	o.Retryer, o.CredentialsCacheOptions = fetchRetryer, nil
	o.AssumeRoleCredentialOptions = then(func(role *stscreds.AssumeRoleOptions) {
		role.RoleSessionName = cmp.Or(role.RoleSessionName, f.session)
		role.Duration = cmp.Or(role.Duration, roleDuration)
		role.Client = roleClient{role.Client, f}
	}, o.AssumeRoleCredentialOptions)
	o.WebIdentityRoleCredentialOptions = then(func(role *stscreds.WebIdentityRoleOptions) {
		role.RoleSessionName = cmp.Or(role.RoleSessionName, f.session)
	}, o.WebIdentityRoleCredentialOptions)
	o.EndpointCredentialOptions = then(func(endpoint *endpointcreds.Options) {
		// The SDK refuses a token file that ends in a newline, as most do.
		if file := endpoint.AuthorizationTokenProvider; file != nil {
			endpoint.AuthorizationTokenProvider = endpointcreds.TokenProviderFunc(func() (string, error) {
				text, err := file.GetToken()
				return strings.TrimSpace(text), err
			})
		}
	}, o.EndpointCredentialOptions)
}

func then[T any](first, second func(*T)) func(*T) {
	return func(options *T) {
		first(options)
		if second != nil {
			second(options)
		}
	}
}

// A roleClient assumes one of the roles on a fetch's route. It is made while
// the configuration loads, and used once the route is known.
type roleClient struct {
	stscreds.AssumeRoleAPIClient
	fetch *fetch
}

func (c roleClient) AssumeRole(ctx context.Context, in *sts.AssumeRoleInput, optFns ...func(*sts.Options)) (*sts.AssumeRoleOutput, error) {
	f, arn := c.fetch, awssdk.ToString(in.RoleArn)
	if f.first.Value != (Keys{}) && arn == f.route.roles[0] {
		optFns = append(optFns, func(o *sts.Options) {
			o.Credentials = credentials.StaticCredentialsProvider{Value: sdkCredentials(f.first)}
		})
	}
	// The SDK takes a profile's 15 minutes for no duration at all, so the hour that stood in gives way.
	for p := &f.shared; p != nil; p = p.Source {
		if p.RoleARN == arn && p.RoleDurationSeconds != nil && *p.RoleDurationSeconds < 16*time.Minute {
			in.DurationSeconds = awssdk.Int32(min(*in.DurationSeconds, int32(stscreds.DefaultDuration.Seconds())))
		}
	}
	return c.AssumeRoleAPIClient.AssumeRole(ctx, in, optFns...)
}
