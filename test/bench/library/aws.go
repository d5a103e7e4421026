package library

import (
	"context"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/test/bench/cloud"
	"github.com/credfresh/credfresh/tokensource"
)

// These libraries sign the calls of a real STS client, which keeps its default
// retries. Their keys come from the SDK's container provider, which keeps its own.
var (
	CredfreshAWS = Library{Name: "credfresh/aws", Ours: true, Connect: func(c *cloud.Cloud) (Client, error) {
		cfg, renewer := awsConfig(c, nil), tokensource.New(aws.FromProvider(containerProvider(c)))
		aws.Configure(&cfg, renewer)
		return Client{Call: callSTS(cfg), Close: renewer.Close}, nil
	}}

	AWSLifecycle = Library{Name: "AWS SDK (lifecycle)", Connect: func(c *cloud.Cloud) (Client, error) {
		return Client{Call: callSTS(awsConfig(c, NewAWSLifecycleCache(c)))}, nil
	}}

	AWSLegacy = Library{Name: "AWS SDK (legacy)", Connect: func(c *cloud.Cloud) (Client, error) {
		return Client{Call: callSTS(awsConfig(c, NewAWSLegacyCache(c)))}, nil
	}}
)

// NewAWSLifecycleCache returns the SDK's cache as it behaves for the SDK's own
// providers: IMDS, containers, AssumeRole and SSO.
func NewAWSLifecycleCache(c *cloud.Cloud) *awssdk.CredentialsCache {
	return awssdk.NewCredentialsCache(containerProvider(c))
}

// NewAWSLegacyCache returns the SDK's cache as it behaves for
// credential_process and custom providers, with the window that its
// documentation gives as an example.
func NewAWSLegacyCache(c *cloud.Cloud) *awssdk.CredentialsCache {
	custom := awssdk.CredentialsProviderFunc(containerProvider(c).Retrieve)
	return awssdk.NewCredentialsCache(custom, func(o *awssdk.CredentialsCacheOptions) { o.ExpiryWindow = 10 * time.Second })
}

func containerProvider(c *cloud.Cloud) awssdk.CredentialsProvider {
	return endpointcreds.New(cloud.AWSIssuer, func(o *endpointcreds.Options) { o.HTTPClient = c.Client() })
}

func awsConfig(c *cloud.Cloud, keys awssdk.CredentialsProvider) awssdk.Config {
	return awssdk.Config{Region: "us-east-1", BaseEndpoint: new(cloud.AWSAPI), HTTPClient: c.Client(), Credentials: keys}
}

func callSTS(cfg awssdk.Config) func(context.Context) error {
	client := sts.NewFromConfig(cfg)
	return func(ctx context.Context) error {
		_, err := client.GetCallerIdentity(ctx, nil)
		return err
	}
}
