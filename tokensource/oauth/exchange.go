package oauth

import (
	"cmp"
	"context"
	"errors"
	"net/url"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/internal/workload"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oidc"
)

// TokenExchange returns a Source that trades a subject token for an access
// token, as in RFC 8693. subjectType is the subject token's type, such as
// "urn:ietf:params:oauth:token-type:jwt". Fields such as audience go in
// [Config.Params].
//
// subject is called at every fetch, so it can return a token that rotates, as
// [oidc.File] does. If the issuer refuses one that has run out, the login has ended.
func TokenExchange(c Config, subjectType string, subject func(context.Context) (string, error)) tokensource.Source[string] {
	c.Hint, subjectType = cmp.Or(c.Hint, "provide a new subject token"), input.Trim(subjectType)
	if subject == nil || subjectType == "" {
		return sealed.Failing[string](c.name(), errors.New("a token exchange needs a subject token and its type"))
	}
	// An opaque subject token shows that it has run out only by invalid_grant.
	return assertionGrant(c, subject, issuer.UnknownGrant, func(subject string) url.Values {
		return url.Values{
			"grant_type":         {"urn:ietf:params:oauth:grant-type:token-exchange"},
			"subject_token":      {subject},
			"subject_token_type": {subjectType},
		}
	})
}

// JWTBearer returns a Source that trades a signed JWT for an access token, as in
// RFC 7523. assertion is called at every fetch.
//
// If the issuer refuses an assertion that has run out, the login has ended. The
// refusal of any other is permanent, even under the code invalid_grant.
func JWTBearer(c Config, assertion oidc.Assertion) tokensource.Source[string] {
	c.Hint = cmp.Or(c.Hint, "provide a new assertion")
	if assertion == nil {
		return sealed.Failing[string](c.name(), errors.New("the JWT bearer grant needs an assertion"))
	}
	return assertionGrant(c, assertion, issuer.Machine, func(assertion string) url.Values {
		return url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "assertion": {assertion}}
	})
}

// assertionGrant returns a Source for a grant whose fields hold an assertion.
// ifOpaque is how a refusal counts if the assertion states no expiry.
func assertionGrant(c Config, get oidc.Assertion, ifOpaque issuer.Grant, fields func(assertion string) url.Values) tokensource.Source[string] {
	e := newEndpoint(c)
	if e.configErr != nil {
		return sealed.Failing[string](e.String(), e.configErr)
	}
	exchanger := &workload.Exchanger[string]{Hint: c.Hint, Unrelated: func(err error) bool {
		failure := failureIn(err)
		return failure == nil || failure.BlamesConfig()
	}}
	return sealed.Source(e.String(), func(ctx context.Context) (tokensource.Token[string], error) {
		return exchanger.Do(ctx, get, func(ctx context.Context, assertion string) (tokensource.Token[string], error) {
			grant := issuer.Machine
			if jwt.Read(assertion).Expiry.IsZero() {
				grant = ifOpaque
			}
			got, err := e.request(ctx, fields(assertion), grant)
			return got.access.token(c.Hint), err
		})
	})
}
