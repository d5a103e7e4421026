package azure

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/tokensource"
)

const (
	imdsHost = "169.254.169.254"
	// imdsRetryBudget outlasts the 70 seconds for which an updating IMDS says
	// 410, and azidentity's own six retries.
	imdsRetryBudget = 110 * time.Second
)

// managedIdentity returns the login of the identity that the platform provides.
func (c Config) managedIdentity() (login, error) {
	options := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: c.ClientOptions}
	if client, ok := c.ClientOptions.Transport.(issuerTransport).base.(*http.Client); ok {
		options.Transport = client // azidentity takes nothing else on Service Fabric
	}
	switch {
	case strings.HasPrefix(c.ClientID, "/"):
		options.ID = azidentity.ResourceID(c.ClientID)
	case c.ClientID != "":
		options.ID = azidentity.ClientID(c.ClientID)
	}
	if c.ManagedIdentityEndpoint != "" {
		endpoint, err := parseURL(c.ManagedIdentityEndpoint, varMSIEndpoint)
		if err != nil {
			return login{}, err
		}
		options.PerCallPolicies = append(slices.Clip(options.PerCallPolicies), otherIMDS(endpoint))
	}
	inner, err := azidentity.NewManagedIdentityCredential(options)
	return managedIdentityLogin(inner), err
}

func managedIdentityLogin(inner azcore.TokenCredential) login {
	return login{
		name:     "azure managed identity",
		defaults: []tokensource.Option{tokensource.WithRetryBudget(imdsRetryBudget)},
		fetch: func(ctx context.Context, request policy.TokenRequestOptions, _ string) (tokensource.Token[string], error) {
			// Claims never reach the platform, so going past azidentity's cache,
			// which the whole process shares, is always safe.
			request.Claims = cmp.Or(request.Claims, noClaims)
			var resp *http.Response
			asked := time.Now()
			token, err := sdkCredential{inner: inner}.ask(policy.WithCaptureResponse(ctx, &resp), request)
			if read, ok := platformToken(resp, asked); ok && (err != nil || read.Expiry.Sub(token.Expiry).Abs() > time.Minute) {
				token, err = read, nil
			}
			token.Hint = "check this machine's clock and the identity, or wait until the platform issues a new token"
			return token, err
		},
	}
}

// otherIMDS sends what is meant for the instance metadata service to another
// endpoint, for which azidentity has no option.
func otherIMDS(endpoint *url.URL) policyFunc {
	return func(req *policy.Request) (*http.Response, error) {
		if raw := req.Raw(); raw.URL.Host == imdsHost {
			raw.Host, raw.URL.Host, raw.URL.Scheme = endpoint.Host, endpoint.Host, endpoint.Scheme
			if strings.Trim(endpoint.Path, "/") != "" {
				raw.URL.Path = endpoint.Path
			}
		}
		return req.Next()
	}
}

type policyFunc func(*policy.Request) (*http.Response, error)

func (f policyFunc) Do(req *policy.Request) (*http.Response, error) { return f(req) }
