package azure

import (
	"context"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/credfresh/credfresh/tokensource"
)

// A login is one way of getting tokens, for any scope and tenant.
type login struct {
	name     string
	defaults []tokensource.Option // the user's own come later and win
	fetch    fetchFunc
}

// A fetchFunc gets one token, and tries to get another than held, which is
// empty the first time.
type fetchFunc func(ctx context.Context, request policy.TokenRequestOptions, held string) (tokensource.Token[string], error)

// An sdkCredential is one of azidentity's credentials, or a user's own.
type sdkCredential struct {
	inner   azcore.TokenCredential
	logIn   string   // how a person logs in again; empty for an application
	secrets []string // whatever an issuer's error could echo
}

// ask makes one attempt at a token, and answers as a Source must.
func (c sdkCredential) ask(ctx context.Context, request policy.TokenRequestOptions) (tokensource.Token[string], error) {
	token, err := c.inner.GetToken(withoutRetries(ctx), request)
	if err != nil {
		return tokensource.Token[string]{}, c.mark(err)
	}
	return tokensource.Token[string]{Value: token.Token, Expiry: token.ExpiresOn, RenewAt: token.RefreshOn}, nil
}

func withoutRetries(ctx context.Context) context.Context {
	return policy.WithRetryOptions(ctx, policy.RetryOptions{MaxRetries: -1})
}
