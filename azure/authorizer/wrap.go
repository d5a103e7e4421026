package authorizer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/hashicorp/go-azure-sdk/sdk/auth"
	"github.com/hashicorp/go-azure-sdk/sdk/claims"
	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/tokensource"
)

// The SDK's retries cannot be switched off, and must not be cut short. They pause
// four times, for as long as Retry-After asks.
const fetchTimeout = 5 * time.Minute

// A wrapped authorizer knows its own scope, so these only tell its two methods apart.
const (
	primaryScope   = "primary"
	auxiliaryScope = "auxiliary"
)

// Wrap returns an Authorizer that gets its tokens from inner, auxiliary ones
// included. It does no I/O. The options apply to each of its Renewers. inner
// must give bearer tokens that suit any request, so a shared key is an error.
//
// Wrap goes past an [auth.CachedAuthorizer], which is what each of the SDK's
// constructors returns. Behind any other cache, such as az's, a token is renewed
// or replaced only when that cache has a new one.
//
// inner keeps its HTTP client, which follows redirects and retries by itself. So
// the fetch timeout is 5 minutes by default, and an outage is reported only once
// those retries have ended. The SDK reads a secret or an OIDC token once; to
// follow a file that changes, use [New].
func Wrap(inner auth.Authorizer, options ...tokensource.Option) (*Authorizer, error) {
	if cached, ok := inner.(*auth.CachedAuthorizer); ok {
		return Wrap(cached.Source, options...)
	}
	switch inner.(type) {
	case nil:
		return nil, errors.New("authorizer: the wrapped authorizer is nil")
	case *auth.SharedKeyAuthorizer:
		return nil, errors.New("authorizer: a shared key signs each request and has no token to renew; use it unwrapped")
	case *Authorizer, *hooks:
		return nil, errors.New("authorizer: the authorizer is already renewed; use it as it is")
	}
	defaults := []tokensource.Option{
		tokensource.WithName("azure " + strings.TrimPrefix(strings.TrimPrefix(fmt.Sprintf("%T", inner), "*"), "auth.")),
		tokensource.WithFetchTimeout(fetchTimeout),
	}
	wrap := azure.Wrap
	if _, managed := inner.(*auth.ManagedIdentityAuthorizer); managed {
		wrap = azure.WrapManagedIdentity
	}
	return &Authorizer{
		cred:      wrap(credential{inner}, slices.Concat(defaults, options)...),
		ownsCred:  true,
		primary:   policy.TokenRequestOptions{Scopes: []string{primaryScope}},
		auxiliary: []policy.TokenRequestOptions{{Scopes: []string{auxiliaryScope}}},
	}, nil
}

// A credential presents an authorizer to [azure.Wrap], which knows what the
// errors of Entra and az mean.
type credential struct{ inner auth.Authorizer }

func (c credential) GetToken(ctx context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	var (
		tokens = make([]*oauth2.Token, 1)
		err    error
	)
	if request.Scopes[0] == auxiliaryScope {
		tokens, err = c.inner.AuxiliaryTokens(ctx, &http.Request{})
	} else {
		tokens[0], err = c.inner.Token(ctx, &http.Request{})
	}
	if err != nil {
		return azcore.AccessToken{}, withReply(err)
	}
	return joinTokens(tokens)
}

// joinTokens makes one list of tokens, which expires when the first of them does.
func joinTokens(tokens []*oauth2.Token) (list azcore.AccessToken, err error) {
	if len(tokens) == 0 {
		return azcore.AccessToken{Token: emptyList, ExpiresOn: time.Now().Add(24 * time.Hour)}, nil
	}
	values := make([]string, len(tokens))
	for i, token := range tokens {
		switch {
		case token == nil || token.AccessToken == "":
			return list, errors.New("the authorizer returned no token")
		case token.Type() != "Bearer":
			return list, tokensource.Permanent(errors.New("the authorizer's token is not a bearer token"))
		}
		values[i] = token.AccessToken
		if expiry := expiryOf(token); !expiry.IsZero() && (list.ExpiresOn.IsZero() || expiry.Before(list.ExpiresOn)) {
			list.ExpiresOn = expiry
		}
	}
	list.Token = strings.Join(values, " ")
	return list, nil
}

// expiryOf falls back on a token's claims, since the SDK states no expiry for
// az's auxiliary tokens.
func expiryOf(token *oauth2.Token) time.Time {
	if token.Expiry.IsZero() {
		if stated, err := claims.ParseClaims(token); err == nil && stated.Expires > 0 {
			return time.Unix(stated.Expires, 0)
		}
	}
	return token.Expiry
}

// flattenedReply begins with the SDK's name for the step that failed, if it has one.
var flattenedReply = regexp.MustCompile(`(?s)(?:(\w+): )?received HTTP status (\d{3}) with (?:response|body): (.*)`)

// withReply restores the issuer's reply that the SDK has turned into text, so
// that it is judged by its structure.
func withReply(err error) error {
	match := flattenedReply.FindStringSubmatch(err.Error())
	if match == nil || tokensource.IsFatal(err) {
		return err
	}
	step, body := match[1], match[3]
	status, _ := strconv.Atoi(match[2]) // three digits
	header := http.Header{"Content-Type": {http.DetectContentType([]byte(body))}}
	if step == "githubAssertion" || step == "adoPipelineAssertion" {
		return tokensource.IssuerStatusError(status, header, fmt.Errorf("the pipeline answered the request for an OIDC token with %d %s: %.300s",
			status, http.StatusText(status), strings.Join(strings.Fields(body), " ")))
	}
	resp := &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body))}
	if step == "clientCredentialsToken" { // Entra, whose 404 is a no, unlike a managed identity's
		resp.Request = &http.Request{Method: http.MethodPost, URL: &url.URL{Path: "/oauth2/v2.0/token"}}
	}
	return &azidentity.AuthenticationFailedError{RawResponse: resp}
}
