package azure

import (
	"context"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/internal/aadsts"
	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/workload"
	"github.com/credfresh/credfresh/tokensource"
)

// federated returns the login of an application that trusts another issuer.
// assert is called for each exchange, since its tokens may last only minutes.
func (c Config) federated(name string, assert workload.Assertion) (login, error) {
	exchanger := &workload.Exchanger[string]{
		Hint:      "give the job a new OIDC token",
		Unrelated: func(err error) bool { return aadsts.Diagnose(err.Error()).Meaning == aadsts.Misconfigured },
	}
	return c.application(name, func(ctx context.Context, c Config, request policy.TokenRequestOptions) (tokensource.Token[string], error) {
		// Called from inside azidentity, assert would have its errors flattened.
		return exchanger.Do(ctx, assert, func(ctx context.Context, assertion string) (tokensource.Token[string], error) {
			inner, err := azidentity.NewClientAssertionCredential(c.TenantID, c.ClientID,
				func(context.Context) (string, error) { return assertion, nil },
				&azidentity.ClientAssertionCredentialOptions{
					ClientOptions:            c.ClientOptions,
					DisableInstanceDiscovery: c.DisableInstanceDiscovery,
				})
			if err != nil {
				return tokensource.Token[string]{}, tokensource.Permanent(err)
			}
			return sdkCredential{inner: inner, secrets: []string{assertion}}.ask(ctx, request)
		})
	})
}

func (c Config) fixedOIDC() (login, error) {
	return c.federated("OIDC token", func(context.Context) (string, error) { return c.OIDCToken, nil })
}

func (c Config) fileOIDC() (login, error) {
	return c.federated("OIDC token file", workload.File(c.OIDCTokenFile, input.ReadValue))
}

func (c Config) assertedOIDC() (login, error) { return c.federated("OIDC", c.OIDCAssertion) }

// requestedOIDC returns the login of a job in GitHub Actions or Azure Pipelines.
func (c Config) requestedOIDC() (login, error) {
	name, urlFrom, tokenFrom := "GitHub Actions", "ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
	assertions, argument := workload.Pipeline.GitHubActions, exchangeAudience(c.ClientOptions.Cloud)
	if c.ServiceConnectionID != "" {
		name, urlFrom, tokenFrom = "Azure Pipelines", "SYSTEM_OIDCREQUESTURI", "SYSTEM_ACCESSTOKEN"
		assertions, argument = workload.Pipeline.AzurePipelines, c.ServiceConnectionID
	}
	assert, err := assertions(workload.Pipeline{
		URL:       c.OIDCRequestURL,
		Token:     c.OIDCRequestToken,
		URLName:   named(varRequestURL.field, varRequestURL.names[0], urlFrom).String(),
		TokenName: named(varRequestToken.field, varRequestToken.names[0], tokenFrom).String(),
		HTTP:      &http.Client{Transport: sdkTransport{runtime.NewPipeline("credfresh", "", runtime.PipelineOptions{}, &c.ClientOptions)}},
	}, argument)
	if err != nil {
		return login{}, err
	}
	return c.federated(name+" OIDC", assert)
}

// An sdkTransport sends a request once, by way of the user's ClientOptions.
type sdkTransport struct{ pipeline runtime.Pipeline }

func (t sdkTransport) RoundTrip(raw *http.Request) (*http.Response, error) {
	req, err := runtime.NewRequestFromRequest(raw.Clone(withoutRetries(raw.Context())))
	if err != nil {
		return nil, err
	}
	runtime.SkipBodyDownload(req)
	return t.pipeline.Do(req)
}
