package azure

import (
	"context"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/tokensource"
)

// A prover gathers an application's proof of identity as it is now, and makes
// a credential of it. secret is whatever an issuer's error could echo.
type prover func(context.Context, Config) (inner azcore.TokenCredential, secret string, err error)

// application returns the login of a service principal.
//
// Each fetch makes a credential of its own. So there is no cache to get past,
// no assertion is used twice, and a file that was replaced is noticed.
func (c Config) application(name string, prove prover) (login, error) {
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
		inner, secret, err := prove(ctx, c)
		if err != nil {
			return tokensource.Token[string]{}, err
		}
		return sdkCredential{inner: inner, secrets: []string{secret}}.ask(ctx, request)
	}}, nil
}

func (c Config) secret() (login, error) {
	if _, err := c.currentSecret(); err != nil {
		return login{}, err
	}
	return c.application("client secret", func(_ context.Context, c Config) (azcore.TokenCredential, string, error) {
		secret, err := c.currentSecret()
		if err != nil {
			return nil, "", markFileError(err)
		}
		inner, err := azidentity.NewClientSecretCredential(c.TenantID, c.ClientID, secret, &azidentity.ClientSecretCredentialOptions{
			ClientOptions:            c.ClientOptions,
			DisableInstanceDiscovery: c.DisableInstanceDiscovery,
		})
		return inner, secret, tokensource.Permanent(err)
	})
}

func (c Config) currentSecret() (string, error) {
	if c.ClientSecretFile == "" {
		return c.ClientSecret, nil
	}
	secret, err := readValue(c.ClientSecretFile)
	if err != nil {
		return "", fmt.Errorf("%v: %w", varSecretFile, err)
	}
	return secret, nil
}
