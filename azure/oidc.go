package azure

import (
	"context"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/tokensource"
)

// federated returns the login of an application that trusts another issuer.
// assert is called for each exchange, since its tokens may last only minutes.
func (c Config) federated(name string, assert func(context.Context) (string, error)) (login, error) {
	return c.application(name, func(ctx context.Context, c Config) (azcore.TokenCredential, string, error) {
		// Called from inside azidentity, assert would have its errors flattened.
		assertion, err := assert(ctx)
		if err != nil {
			return nil, "", err
		}
		inner, err := azidentity.NewClientAssertionCredential(c.TenantID, c.ClientID,
			func(context.Context) (string, error) { return assertion, nil },
			&azidentity.ClientAssertionCredentialOptions{
				ClientOptions:            c.ClientOptions,
				DisableInstanceDiscovery: c.DisableInstanceDiscovery,
			})
		return inner, assertion, tokensource.Permanent(err)
	})
}

func (c Config) fixedOIDC() (login, error) {
	return c.federated("OIDC token", func(context.Context) (string, error) { return c.OIDCToken, nil })
}
