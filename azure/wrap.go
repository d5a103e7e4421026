package azure

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/tokensource"
)

// noClaims asks for nothing. azidentity has no switch for going past its
// cache, but it does so for any request that has claims.
const noClaims = "{}"

// Wrap returns a Credential that gets its tokens from inner. It does no I/O.
// The options apply to each of its Renewers.
//
// azidentity repeats a token until 5 minutes before it expires. Wrap goes past
// that cache for the service principal, on-behalf-of, managed identity,
// environment and default credentials. It asks any other in the ordinary way,
// since going past the cache could make it prompt, and so gets a new token
// only when inner is ready to give one.
//
// Retries are left to the Renewer: inner's own are switched off. Wrapping a
// Credential gives a new one with the same login and only the given options.
func Wrap(inner azcore.TokenCredential, options ...tokensource.Option) *Credential {
	if ours, ok := inner.(*Credential); ok {
		return newCredential(ours.login, options)
	}
	l := login{name: "azure " + strings.TrimPrefix(strings.TrimPrefix(fmt.Sprintf("%T", inner), "*"), "azidentity.")}
	l.fetch = func(ctx context.Context, request policy.TokenRequestOptions, _ string) (tokensource.Token[string], error) {
		return ask(ctx, inner, request)
	}
	switch inner.(type) {
	case nil:
		l.name = "azure"
		l.fetch = func(context.Context, policy.TokenRequestOptions, string) (tokensource.Token[string], error) {
			return tokensource.Token[string]{}, tokensource.Permanent(errors.New("the wrapped credential is nil"))
		}
	case *azidentity.ClientSecretCredential, *azidentity.ClientCertificateCredential,
		*azidentity.ClientAssertionCredential, *azidentity.WorkloadIdentityCredential,
		*azidentity.AzurePipelinesCredential, *azidentity.OnBehalfOfCredential,
		*azidentity.EnvironmentCredential, *azidentity.DefaultAzureCredential:
		l.fetch = pastCache(inner)
	case *azidentity.ManagedIdentityCredential:
		return newCredential(managedIdentityLogin(inner), options)
	case *azidentity.InteractiveBrowserCredential, *azidentity.DeviceCodeCredential:
		// A fetch that timed out under a person's hands would prompt them anew.
		l.defaults = []tokensource.Option{tokensource.WithFetchTimeout(15 * time.Minute)}
	}
	return newCredential(l, options)
}

// pastCache asks inner for a token that is not from its cache. If that is
// turned down, it falls back on the ordinary way of asking.
func pastCache(inner azcore.TokenCredential) fetchFunc {
	return func(ctx context.Context, request policy.TokenRequestOptions, held string) (tokensource.Token[string], error) {
		if held == "" || request.Claims != "" {
			return ask(ctx, inner, request)
		}
		forced := request
		forced.Claims = noClaims
		fresh, refusal := ask(ctx, inner, forced)
		if refusal == nil || !tokensource.IsFatal(refusal) && !objectsToClaims(refusal) {
			return fresh, refusal
		}
		cached, err := ask(ctx, inner, request)
		if err == nil && cached.Value == held && !objectsToClaims(refusal) {
			return fresh, refusal // the cache must not hide that the login has ended
		}
		return cached, err
	}
}

// objectsToClaims reports whether err is about the claims and not the login.
// The default credential may have settled on a command that takes none, and a
// private authority may not accept empty ones.
func objectsToClaims(err error) bool {
	if reply, ok := replyIn(err); ok {
		return reply.Error == "invalid_request"
	}
	return takesNoClaims(err)
}
