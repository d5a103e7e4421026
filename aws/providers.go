package aws

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/credfresh/credfresh/internal/awsreply"
	"github.com/credfresh/credfresh/internal/issuer"
)

// configureProviders fits the SDK's providers to being used by a fetch. The user's own
// options for them run last, and so win.
func (c *chain) configureProviders(o *config.LoadOptions) {
	// A cache takes its window off the expiry, and older SDKs give the container's 5 minutes.
	o.CredentialsCacheOptions = func(cache *awssdk.CredentialsCacheOptions) { cache.ExpiryWindow = 0 }
	o.APIOptions = append(slices.Clip(o.APIOptions), endWithFetch, keepResponse, limitReply, awsreply.RefuseEmpty)
	o.HTTPClient, o.RetryMaxAttempts = withoutRedirects(o.HTTPClient), 0
	users := o.AssumeRoleCredentialOptions
	o.AssumeRoleCredentialOptions = func(role *stscreds.AssumeRoleOptions) {
		client := &roleClient{AssumeRoleAPIClient: role.Client}
		role.Client, role.RoleSessionName = client, cmp.Or(role.RoleSessionName, c.session)
		apply(users, role)
		client.anyDuration = role.Duration == 0
	}
	webIdentity := o.WebIdentityRoleCredentialOptions
	o.WebIdentityRoleCredentialOptions = func(role *stscreds.WebIdentityRoleOptions) {
		if role.Client != nil { // the SDK first tries the options out, with none
			role.Client = webIdentityClient{role.Client}
		}
		role.RoleSessionName = cmp.Or(role.RoleSessionName, c.session)
		apply(webIdentity, role)
		if path, ok := role.TokenRetriever.(stscreds.IdentityTokenFile); ok {
			c.tokens.readFor(string(path))
			role.TokenRetriever = &c.tokens
		}
	}
	container := o.EndpointCredentialOptions
	o.EndpointCredentialOptions = func(endpoint *endpointcreds.Options) {
		if endpoint.AuthorizationTokenProvider != nil {
			endpoint.AuthorizationTokenProvider = &c.tokens
		}
		apply(container, endpoint)
		if _, ours := endpoint.AuthorizationTokenProvider.(*tokenFile); ours {
			c.tokens.readFor(os.Getenv(containerTokenFile))
		}
		endpoint.HTTPClient = withoutRedirects(endpoint.HTTPClient)
	}
}

// endWithFetch ends a request when its fetch ends. The SDK's caches hide that
// from their providers, and would wait for ever on a request that hangs.
func endWithFetch(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("credfresh.EndWithFetch",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
			middleware.InitializeOutput, middleware.Metadata, error,
		) {
			if f, ok := ctx.Value(fetchKey{}).(*fetch); ok {
				var cancel context.CancelFunc
				ctx, cancel = context.WithCancel(ctx)
				defer cancel()
				defer f.atEnd(cancel)()
			}
			return next.HandleInitialize(ctx, in)
		}), middleware.Before)
}

// keepResponse adds the response to an error that lacks it, as the container
// endpoint's do, so that it can be judged by its status and headers.
func keepResponse(stack *middleware.Stack) error {
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("credfresh.KeepResponse",
		func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (
			middleware.DeserializeOutput, middleware.Metadata, error,
		) {
			out, metadata, err := next.HandleDeserialize(ctx, in)
			if resp, ok := out.RawResponse.(*smithyhttp.Response); ok && err != nil && resp.StatusCode != 0 && responseIn(err) == nil {
				err = &smithyhttp.ResponseError{Response: resp, Err: err}
			}
			return out, metadata, err
		}), middleware.Before)
}

// limitReply makes an error of a reply that is too long to be an issuer's.
func limitReply(stack *middleware.Stack) error {
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("credfresh.LimitReply",
		func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (
			middleware.DeserializeOutput, middleware.Metadata, error,
		) {
			out, metadata, err := next.HandleDeserialize(ctx, in)
			if resp, ok := out.RawResponse.(*smithyhttp.Response); ok && err == nil {
				issuer.Limit(resp.Response)
			}
			return out, metadata, err
		}), middleware.After)
}

func apply[T any](option func(*T), to *T) {
	if option != nil {
		option(to)
	}
}

// useEndpoint sends a role's request to AWS_ENDPOINT_URL or the profile's
// endpoint_url, as the aws CLI does. The SDK makes its client before it has read them.
func (p *plan) useEndpoint(o *sts.Options) { o.BaseEndpoint = cmp.Or(o.BaseEndpoint, p.endpoint) }

// A webIdentityClient assumes the role at the start of a fetch's path.
type webIdentityClient struct {
	stscreds.AssumeRoleWithWebIdentityAPIClient
}

func (c webIdentityClient) AssumeRoleWithWebIdentity(ctx context.Context, in *sts.AssumeRoleWithWebIdentityInput, optFns ...func(*sts.Options)) (*sts.AssumeRoleWithWebIdentityOutput, error) {
	if f, ok := ctx.Value(fetchKey{}).(*fetch); ok {
		optFns = append(optFns, f.useEndpoint)
	}
	return c.AssumeRoleWithWebIdentityAPIClient.AssumeRoleWithWebIdentity(ctx, in, optFns...)
}

// A roleClient assumes one of the roles on a fetch's path.
type roleClient struct {
	stscreds.AssumeRoleAPIClient
	anyDuration bool // the SDK was given none, and will ask for 15 minutes
}

func (c *roleClient) AssumeRole(ctx context.Context, in *sts.AssumeRoleInput, optFns ...func(*sts.Options)) (*sts.AssumeRoleOutput, error) {
	f, ok := ctx.Value(fetchKey{}).(*fetch)
	if !ok {
		return c.AssumeRoleAPIClient.AssumeRole(ctx, in, optFns...)
	}
	arn := awssdk.ToString(in.RoleArn)
	optFns = append(optFns, f.useEndpoint)
	if arn == f.path.roles[0] {
		optFns = append(optFns, func(o *sts.Options) { o.Credentials = f.originKeys(o.Credentials) })
	}
	// The SDK drops a profile's own 15 minutes, so only the profile tells the two cases apart.
	for p := f.shared; p != nil && c.anyDuration; p = p.Source {
		if p.RoleARN == arn && p.RoleDurationSeconds == nil {
			in.DurationSeconds = awssdk.Int32(int32(roleDuration / time.Second))
		}
	}
	return c.AssumeRoleAPIClient.AssumeRole(ctx, in, optFns...)
}

// originKeys returns the keys that sign for the first role, given the SDK's provider of them.
func (f *fetch) originKeys(sdk awssdk.CredentialsProvider) awssdk.CredentialsProviderFunc {
	return func(ctx context.Context) (awssdk.Credentials, error) {
		if f.first.Value != (Keys{}) {
			return sdkCredentials(f.first), nil
		}
		creds, err := sdk.Retrieve(ctx)
		switch {
		case f.path.origin != fromInstance:
		case err == nil:
			f.first.Value = keysOf(creds)
		case f.last.first != (Keys{}):
			f.first.Value = f.last.first // good through a metadata outage, until AWS refuses them
			return sdkCredentials(f.first), nil
		}
		if err != nil {
			err = &originError{err}
		}
		return creds, err
	}
}

// An originError is a failure to get the keys that the first role is assumed with.
type originError struct{ err error }

func (e *originError) Error() string { return e.err.Error() }
func (e *originError) Unwrap() error { return e.err }
