package azure

import (
	"context"
	"errors"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/tokensource"
)

// azureCLI returns the login that "az login" made.
func (c Config) azureCLI() login {
	account := new(cli.AzureAccount) // keeps all scopes on one identity
	return login{name: "azure cli", open: func(request policy.TokenRequestOptions) fetchFunc {
		tenant, err := c.tenantFor(request)
		switch {
		case err != nil:
			return failing(err)
		case len(request.Scopes) != 1:
			return failing(tokensource.Permanent(errors.New("az takes one scope at a time")))
		case request.Claims != "":
			return failing(&tokensource.ExpiredTokenError{
				Err:  errors.New("the server asks for further claims, which az cannot add to its login"),
				Hint: `run "az logout" and "az login"`,
			})
		}
		// The subscription is the home tenant's, and only an ID can be checked against it.
		options := cli.AzureOptions{Scope: request.Scopes[0], Tenant: tenant}
		if tenant == c.TenantID && !strings.Contains(tenant, ".") {
			options.Subscription = c.SubscriptionID
		}
		az := account.Source(options)
		return func(ctx context.Context, _ string) (tokensource.Token[string], error) { return az.Token(ctx) }
	}}
}
