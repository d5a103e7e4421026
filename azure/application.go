package azure

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/tokensource"
)

// An exchange trades an application's proof of identity, as it is now, for a token.
type exchange func(context.Context, Config, policy.TokenRequestOptions) (tokensource.Token[string], error)

// application returns the login of a service principal.
//
// Each fetch makes a credential of its own. So there is no cache to get past,
// no assertion is used twice, and a file that was replaced is noticed.
func (c Config) application(name string, exchange exchange) (login, error) {
	var missing []string
	if c.TenantID == "" {
		missing = append(missing, varTenant.String())
	}
	if c.ClientID == "" {
		missing = append(missing, varClient.String())
	}
	if len(missing) > 0 {
		return login{}, fmt.Errorf("a login by %s also needs %s", name, strings.Join(missing, " and "))
	}
	c, err := c.withAuthority()
	if err != nil {
		return login{}, err
	}
	return login{name: "azure " + name, fetch: func(ctx context.Context, request policy.TokenRequestOptions, _ string) (tokensource.Token[string], error) {
		tenant, err := c.tenantFor(request)
		if err != nil {
			return tokensource.Token[string]{}, err
		}
		// The tenant is allowed, so the credential can be made for it alone.
		c := c
		c.TenantID, request.TenantID = tenant, ""
		return exchange(ctx, c, request)
	}}, nil
}

func (c Config) secret() (login, error) {
	if _, err := c.currentSecret(); err != nil {
		return login{}, err
	}
	return c.application("client secret", func(ctx context.Context, c Config, request policy.TokenRequestOptions) (token tokensource.Token[string], _ error) {
		secret, err := c.currentSecret()
		if errors.Is(err, input.ErrEmpty) {
			return token, err // as a file is while it is rewritten
		} else if err != nil {
			return token, tokensource.Permanent(err)
		}
		inner, err := azidentity.NewClientSecretCredential(c.TenantID, c.ClientID, secret, &azidentity.ClientSecretCredentialOptions{
			ClientOptions:            c.ClientOptions,
			DisableInstanceDiscovery: c.DisableInstanceDiscovery,
		})
		if err != nil {
			return token, tokensource.Permanent(err)
		}
		return sdkCredential{inner: inner, secrets: []string{secret}}.ask(ctx, request)
	})
}

func (c Config) currentSecret() (string, error) {
	if c.ClientSecretFile == "" {
		return c.ClientSecret, nil
	}
	secret, err := input.ReadValue(c.ClientSecretFile)
	if err != nil {
		return "", fmt.Errorf("%v: %w", varSecretFile, err)
	}
	return secret, nil
}
