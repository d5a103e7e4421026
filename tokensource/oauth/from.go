package oauth

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/internal/date"
	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/internal/issuer/xoauth2"
	"github.com/credfresh/credfresh/internal/peek"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/tokensource"
)

// FromFunc returns a Source that calls fetch for each token and sorts
// x/oauth2's errors as the rest of this package does.
//
// Most of x/oauth2's token sources have a cache. Build a new one inside fetch,
// with the context given, and every fetch reaches the issuer. Do not do that
// with a refresh token that rotates: use [StoredLogin].
//
// The context holds an [oauth2.HTTPClient] that follows no redirect with a secret.
// A client that you put in its place is yours to guard.
func FromFunc(fetch func(context.Context) (*oauth2.Token, error)) tokensource.Source[string] {
	return sealed.Source("oauth", fetcher(fetch).Token)
}

// FromTokenSource returns a Source that asks ts. Prefer [FromFunc] where you
// can build the token source yourself: one with a cache repeats its token
// until shortly before expiry, so it is not renewed early or replaced when
// refused, no call to ts can be cancelled, and its HTTP client decides whether
// a secret follows a redirect.
func FromTokenSource(ts oauth2.TokenSource) tokensource.Source[string] {
	return FromFunc(func(context.Context) (*oauth2.Token, error) { return ts.Token() })
}

type fetcher func(context.Context) (*oauth2.Token, error)

func (fetch fetcher) Token(ctx context.Context) (tokensource.Token[string], error) {
	var none tokensource.Token[string]
	asked := time.Now()
	base, _ := ctx.Value(oauth2.HTTPClient).(*http.Client)
	got, err := fetch(context.WithValue(ctx, oauth2.HTTPClient, issuer.WithoutRedirects(base)))
	if err != nil {
		return none, translate(err)
	}
	if got == nil || got.AccessToken == "" {
		return none, tokensource.Permanent(errors.New("the token source returned no access token"))
	}
	if err := checkType(got.TokenType); err != nil {
		return none, err
	}
	token := tokensource.Token[string]{Value: got.AccessToken, Expiry: got.Expiry}
	lifetime, _ := date.Lifetime(strconv.FormatInt(got.ExpiresIn, 10), asked) // zero if negative
	if lifetime.Seconds() < float64(min(got.ExpiresIn, math.MaxInt32)) {
		token.Expiry = time.Time{} // ExpiresIn holds a date, so x/oauth2 has put this decades away
	}
	if lifetime > 0 {
		if token.Expiry.IsZero() {
			token.Expiry = asked.Add(lifetime)
		}
		token.IssuedAt = token.Expiry.Add(-lifetime)
	}
	return token, nil
}

// flattened matches a reply that was turned into text: by x/oauth2's Google
// packages, or by whoever printed a RetrieveError with no code.
var flattened = regexp.MustCompile(`(?s)oauth2(?:/google[\w/]*: status code (\d{3}): |: cannot fetch token: (\d{3})[^\n]*\nResponse: )(.*)`)

// translate gives an error of x/oauth2's its meaning, and drops the reply's
// body from it.
func translate(err error) error {
	const hint = "log in again or renew the credential"
	if tokensource.IsFatal(err) {
		return redact.Error(err) // the caller has sorted it
	}
	if e := new(oauth2.RetrieveError); errors.As(err, &e) {
		return translateReply(e, hint)
	}
	if match := flattened.FindStringSubmatch(err.Error()); match != nil {
		status, _ := strconv.Atoi(match[1] + match[2]) // one of them is three digits
		return issuer.Client{Cause: xoauth2.RetrieveError}.Parse(nil, status, nil, []byte(match[3])).Failure().Mark(issuer.UnknownGrant, hint)
	}
	if strings.Contains(err.Error(), "token expired and refresh token is not set") {
		return &tokensource.ExpiredTokenError{Err: redact.Error(err), Hint: hint}
	}
	return redact.Error(err)
}

func translateReply(e *oauth2.RetrieveError, hint string) error {
	var (
		req    *http.Request
		header http.Header
	)
	status, body, grant := http.StatusBadRequest, e.Body, issuer.UnknownGrant
	if e.Response != nil {
		req, status, header = e.Response.Request, e.Response.StatusCode, e.Response.Header
	}
	if req != nil && peek.Form(req).Has("refresh_token") {
		grant = issuer.Person
	}
	if len(body) == 0 && e.ErrorCode != "" { // somebody has made the error by hand
		body = []byte(url.Values{"error": {e.ErrorCode}, "error_description": {e.ErrorDescription}}.Encode())
	}
	return issuer.Client{Cause: xoauth2.RetrieveError}.Parse(req, status, header, body).Failure().Mark(grant, hint)
}
