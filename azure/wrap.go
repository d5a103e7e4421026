package azure

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/internal/aadsts"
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
// only when inner is ready to give one. That is with about 2.5 minutes left
// for a chain, a browser, a device code or a type of your own, and 2.5 to 5 for
// az, azd and PowerShell. An outage is then ridden out only for that margin, and
// a token that is refused early usually cannot be replaced.
//
// The way past the cache is to send empty claims, which is a side effect in
// azidentity and not a documented feature. With CAE, Entra gets an ordinary
// request. Without it, Entra gets claims={}, and if it objects, Wrap falls back
// on the cache.
//
// A credential that prompts still does so: at first use, whenever it cannot
// renew silently, and again if that fails and the fetch is retried. A browser or
// device code credential is given 15 minutes for it; inside a chain it gets one,
// unless you pass [tokensource.WithFetchTimeout]. For an error instead, set its
// DisableAutomaticAuthentication and call Authenticate at the start.
//
// inner keeps its transport, which by default follows redirects, and does not
// see the values in a caller's context.
// Retries are left to the Renewer: inner's own are switched off. Wrapping a
// Credential gives a new one with the same login and only the given options.
func Wrap(inner azcore.TokenCredential, options ...tokensource.Option) *Credential {
	if ours, ok := inner.(*Credential); ok {
		return newCredential(ours.login, options)
	}
	l := login{name: "azure " + strings.TrimPrefix(strings.TrimPrefix(fmt.Sprintf("%T", inner), "*"), "azidentity.")}
	person := sdkCredential{inner: inner, logIn: hintLogIn}
	l.fetch = func(ctx context.Context, request policy.TokenRequestOptions, _ string) (tokensource.Token[string], error) {
		return person.ask(ctx, request)
	}
	switch inner.(type) {
	case nil:
		l.name = "azure"
		l.fetch = func(context.Context, policy.TokenRequestOptions, string) (tokensource.Token[string], error) {
			return tokensource.Token[string]{}, tokensource.Permanent(errors.New("the wrapped credential is nil"))
		}
	case *azidentity.ClientSecretCredential, *azidentity.ClientCertificateCredential,
		*azidentity.ClientAssertionCredential, *azidentity.WorkloadIdentityCredential,
		*azidentity.AzurePipelinesCredential, *azidentity.EnvironmentCredential,
		*azidentity.DefaultAzureCredential: // whose commands say themselves how to log in
		l.fetch = pastCache(sdkCredential{inner: inner})
	case *azidentity.OnBehalfOfCredential:
		l.fetch = pastCache(person)
	case *azidentity.ManagedIdentityCredential:
		return WrapManagedIdentity(inner, options...)
	case *azidentity.InteractiveBrowserCredential, *azidentity.DeviceCodeCredential:
		// A fetch that timed out under a person's hands would prompt them anew.
		l.defaults = []tokensource.Option{tokensource.WithFetchTimeout(15 * time.Minute)}
	}
	if maySendPassword(reflect.ValueOf(inner)) {
		l.fetch = guardingPassword(l.fetch)
	}
	return newCredential(l, options)
}

// WrapManagedIdentity is [Wrap] for a credential of another library that gets its
// tokens from a managed identity's endpoint. It waits for longer while the
// endpoint is updated, and never advises logging in.
func WrapManagedIdentity(inner azcore.TokenCredential, options ...tokensource.Option) *Credential {
	return newCredential(managedIdentityLogin(inner), options)
}

// pastCache asks inner for a token that is not from its cache. If that is
// turned down, it falls back on the ordinary way of asking.
func pastCache(inner sdkCredential) fetchFunc {
	return func(ctx context.Context, request policy.TokenRequestOptions, held string) (tokensource.Token[string], error) {
		if held == "" || request.Claims != "" {
			return inner.ask(ctx, request)
		}
		forced := request
		forced.Claims = noClaims
		fresh, refusal := inner.ask(ctx, forced)
		if refusal == nil || !tokensource.IsFatal(refusal) && !objectsToClaims(refusal, request) {
			return fresh, refusal
		}
		cached, err := inner.ask(ctx, request)
		if err == nil && cached.Value == held && !objectsToClaims(refusal, request) {
			return fresh, refusal // the cache must not hide that the login has ended
		}
		return cached, err
	}
}

// objectsToClaims reports whether err may be about the empty claims that were
// added to request, and not the login. The default credential may have settled
// on a command that takes none, and an authority may call them malformed.
func objectsToClaims(err error, request policy.TokenRequestOptions) bool {
	failure, _ := failureIn(err)
	if failure == nil {
		return takesNoClaims(err)
	}
	diagnosis := aadsts.Diagnose(failure.Reason)
	malformed := diagnosis.Meaning == aadsts.Misconfigured && diagnosis.Advice == ""
	// With CAE the claims are merged into those that every request has.
	unexplained := diagnosis.Meaning == aadsts.Unknown && !request.EnableCAE
	return tokensource.IsFatal(err) && (failure.Code == "invalid_request" || malformed || unexplained)
}
