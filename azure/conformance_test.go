package azure_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/internal/issuertest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func TestAPipelineWithThePolicyConforms(t *testing.T) {
	for name, logIn := range map[string]func(azcore.ClientOptions, []tokensource.Option) *azure.Credential{
		"NewCredential": func(client azcore.ClientOptions, opts []tokensource.Option) *azure.Credential {
			return must(azure.NewCredential(azure.Config{
				TenantID: fakecloud.TenantID, ClientID: fakecloud.ClientID, ClientSecret: fakecloud.ClientSecret,
				ClientOptions: client, DisableInstanceDiscovery: true,
			}, opts...))
		},
		"Wrap": func(client azcore.ClientOptions, opts []tokensource.Option) *azure.Credential {
			return azure.Wrap(must(azidentity.NewClientSecretCredential(fakecloud.TenantID, fakecloud.ClientID, fakecloud.ClientSecret,
				&azidentity.ClientSecretCredentialOptions{ClientOptions: client, DisableInstanceDiscovery: true})), opts...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			tokentest.RunConformance(t, tokentest.Adapter{
				Connect: func(_ *testing.T, issuer *tokentest.Issuer, api *tokentest.API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
					routes := http.NewServeMux()
					routes.Handle("/", fakecloud.New(fakecloud.Options{})) // for discovery
					routes.Handle("/"+fakecloud.TenantID+"/oauth2/v2.0/token", issuertest.Endpoint(issuer, "AADSTS7000222: The provided client secret keys are expired."))
					routes.Handle("/subscriptions/", api)
					options := azcore.ClientOptions{Transport: issuertest.Client(routes)}
					cred := logIn(options, opts)
					options.PerRetryPolicies = []policy.Policy{cred.Policy()}
					client := newARMClient(cred, &arm.ClientOptions{ClientOptions: options})
					return func(ctx context.Context) error {
						_, err := client.send(ctx, http.MethodPut, fakecloud.ResourceID, http.StatusOK)
						return err
					}, cred.Close
				},
			})
		})
	}
}

func TestEachLoginJudgesItsIssuer(t *testing.T) {
	for name, c := range map[string]struct {
		secret string
		prove  func(*world, *azure.Config)
	}{
		"secret": {fakecloud.ClientSecret, func(_ *world, c *azure.Config) { c.ClientSecret = fakecloud.ClientSecret }},
		"assertion": {"", func(w *world, c *azure.Config) {
			c.OIDCAssertion = func(context.Context) (string, error) { return w.Issuer.Assertion(time.Minute), nil }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			tokentest.RunSourceConformance(t, tokentest.Source{Secret: c.secret,
				Connect: func(t *testing.T, intercept func(http.RoundTripper) http.RoundTripper, opts ...tokensource.Option) (func(context.Context) error, func() error) {
					w := &world{t, fakecloud.New(fakecloud.Options{}), time.Now()}
					config := w.config()
					c.prove(w, &config)
					config.ClientOptions.Transport = &http.Client{Transport: intercept(w.Cloud)}
					cred := w.login(config, opts...)
					return func(ctx context.Context) error {
						_, err := cred.GetToken(ctx, armRequest)
						return err
					}, cred.Close
				},
			})
		})
	}
}
