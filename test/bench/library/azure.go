package library

import (
	"context"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	azcloud "github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/test/bench/cloud"
)

// AzureScope is the scope of the API's tokens.
const AzureScope = "https://api.test/.default"

// These libraries authorize an azcore pipeline, which keeps its default
// retries. Their tokens come from azidentity, whose own retries only
// credfresh switches off.
var (
	CredfreshAzure = Library{Name: "credfresh/azure", Ours: true, NeedsExpiry: true, Connect: func(c *cloud.Cloud) (Client, error) {
		inner, err := NewAzureCache(c)
		credential := azure.Wrap(inner)
		return Client{Call: callPipeline(c, credential, credential.Policy()), Close: credential.Close}, err
	}}

	CredfreshAzureNoPolicy = Library{Name: "credfresh/azure, no Policy", Ours: true, NeedsExpiry: true, Connect: func(c *cloud.Cloud) (Client, error) {
		inner, err := NewAzureCache(c)
		credential := azure.Wrap(inner)
		return Client{Call: callPipeline(c, credential), Close: credential.Close}, err
	}}

	// AzureEmptyPolicy shows what azcore charges for any policy.
	AzureEmptyPolicy = Library{Name: "Azure SDK, one empty policy", NeedsExpiry: true, Connect: func(c *cloud.Cloud) (Client, error) {
		credential, err := NewAzureCache(c)
		return Client{Call: callPipeline(c, credential, emptyPolicy{})}, err
	}}

	Azure = Library{Name: "Azure SDK", NeedsExpiry: true, Connect: func(c *cloud.Cloud) (Client, error) {
		credential, err := NewAzureCache(c)
		return Client{Call: callPipeline(c, credential)}, err
	}}
)

type emptyPolicy struct{}

func (emptyPolicy) Do(req *policy.Request) (*http.Response, error) { return req.Next() }

// NewAzureCache returns azidentity's cache of c's tokens.
func NewAzureCache(c *cloud.Cloud) (azcore.TokenCredential, error) {
	return azidentity.NewClientSecretCredential(cloud.Tenant, "client", "secret", &azidentity.ClientSecretCredentialOptions{
		ClientOptions: policy.ClientOptions{
			Cloud:     azcloud.Configuration{ActiveDirectoryAuthorityHost: cloud.Authority},
			Transport: c.Client(),
		},
		DisableInstanceDiscovery: true,
	})
}

func callPipeline(c *cloud.Cloud, credential azcore.TokenCredential, perRetry ...policy.Policy) func(context.Context) error {
	bearer := runtime.NewBearerTokenPolicy(credential, []string{AzureScope}, nil)
	pipeline := runtime.NewPipeline("bench", "v1.0.0",
		runtime.PipelineOptions{PerRetry: []policy.Policy{bearer}},
		&policy.ClientOptions{Transport: c.Client(), PerRetryPolicies: perRetry})
	return func(ctx context.Context) error {
		req, err := runtime.NewRequest(ctx, http.MethodGet, cloud.BearerAPI)
		if err != nil {
			return err
		}
		return accepted(pipeline.Do(req))
	}
}
