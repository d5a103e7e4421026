package azure

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/tokensource"
)

// azureCLI returns the login that "az login" made.
func (c Config) azureCLI() login {
	account := new(cli.AzureAccount) // keeps all scopes on one identity
	var pinned atomic.Bool           // az has answered for the subscription
	return login{name: "azure cli", fetch: func(ctx context.Context, request policy.TokenRequestOptions, _ string) (tokensource.Token[string], error) {
		options, err := c.azOptions(request)
		if err != nil {
			return tokensource.Token[string]{}, err
		}
		if c.SubscriptionID != "" && c.TenantID == "" && options.Tenant != "" && !pinned.Load() {
			// The tenant may be the subscription's own, as in Key Vault's challenge.
			// Once account knows that, it asks as the subscription's user.
			home := cli.AzureOptions{Scope: options.Scope, Subscription: c.SubscriptionID}
			if token, err := account.Source(home).Token(ctx); err != nil {
				return token, err
			}
			pinned.Store(true)
		}
		token, err := account.Source(options).Token(ctx)
		if err == nil && options.Subscription != "" {
			pinned.Store(true)
		}
		return token, err
	}}
}

func (c Config) azOptions(request policy.TokenRequestOptions) (options cli.AzureOptions, err error) {
	tenant, err := c.tenantFor(request)
	switch {
	case err != nil:
		return options, err
	case len(request.Scopes) != 1:
		return options, tokensource.Permanent(errors.New("az takes one scope at a time"))
	case request.Claims != "":
		return options, &tokensource.ExpiredTokenError{
			Err: errors.New("the server asks for additional claims, which az cannot add to its login"),
			Hint: `run "az logout" and "az login", with --claims-challenge ` +
				base64.StdEncoding.EncodeToString([]byte(request.Claims)) + " if your az has that flag",
		}
	}
	options = cli.AzureOptions{Scope: request.Scopes[0], Tenant: tenant}
	// The subscription is the home tenant's, and only an ID can be checked against it.
	if tenant == c.TenantID && !strings.Contains(tenant, ".") {
		options.Subscription = c.SubscriptionID
	}
	return options, nil
}
