package oauth

import (
	"cmp"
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
	"github.com/credfresh/credfresh/internal/peek"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// FromFunc returns a Source that calls fetch for each token and sorts
// x/oauth2's errors as the rest of this package does.
//
// Most of x/oauth2's token sources have a cache. Build a new one inside fetch,
// with the context given, and every fetch reaches the issuer. Do not do that
// with a refresh token that rotates: use [StoredLogin].
//
// The context holds an [oauth2.HTTPClient] that follows no redirect with a body
// or an Authorization header. A client that you put in its place is yours to guard.
func FromFunc(fetch func(context.Context) (*oauth2.Token, error)) tokensource.Source[string] {
	return fetcher(fetch)
}

// FromTokenSource returns a Source that asks ts. Prefer [FromFunc] where you
// can build the token source yourself: one with a cache repeats its token
// until shortly before expiry, so it is not renewed early or replaced when
// refused, no call to ts can be cancelled, and its HTTP client decides whether
// a secret follows a redirect.
func FromTokenSource(ts oauth2.TokenSource) tokensource.Source[string] {
	return fetcher(func(context.Context) (*oauth2.Token, error) { return ts.Token() })
}

type fetcher func(context.Context) (*oauth2.Token, error)

func (fetcher) String() string { return "oauth" }

func (fetch fetcher) Token(ctx context.Context) (tokensource.Token[string], error) {
	var none tokensource.Token[string]
	asked := time.Now()
	got, err := fetch(withRedirectGuard(ctx))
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

// withRedirectGuard gives x/oauth2 a client that keeps secrets from following a
// redirect. A plain GET, as for discovery, still follows one.
func withRedirectGuard(ctx context.Context) context.Context {
	base, _ := ctx.Value(oauth2.HTTPClient).(*http.Client)
	client := *cmp.Or(base, http.DefaultClient)
	check := client.CheckRedirect
	client.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		const mostRedirects = 10 // as in net/http
		switch first := via[0]; {
		case first.Method != http.MethodGet, first.Header.Get("Authorization") != "", len(via) >= mostRedirects:
			return http.ErrUseLastResponse
		case check != nil:
			return check(req, via)
		}
		return nil
	}
	return context.WithValue(ctx, oauth2.HTTPClient, &client)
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
	var e *oauth2.RetrieveError
	if errors.As(err, &e) {
		resp, fields := e.Response, parseFields(e.Body)
		if resp == nil {
			resp = &http.Response{StatusCode: http.StatusBadRequest}
		}
		if e.ErrorCode != "" {
			fields["error"], fields["error_description"] = e.ErrorCode, e.ErrorDescription
		}
		form, secrets := sentIn(resp.Request)
		return newReplyError(resp, e.Body, fields, secrets).mark(form.Has("refresh_token"), hint)
	}
	if match := flattened.FindStringSubmatch(err.Error()); match != nil {
		status, _ := strconv.Atoi(match[1] + match[2]) // one of them is three digits
		body := []byte(match[3])
		return newReplyError(&http.Response{StatusCode: status}, body, parseFields(body), nil).mark(false, hint)
	}
	if strings.Contains(err.Error(), "token expired and refresh token is not set") {
		return &tokensource.ExpiredTokenError{Err: redact.Error(err), Hint: hint}
	}
	return redact.Error(err)
}

// sentIn returns the form and the secrets of a token request, which may be nil.
func sentIn(req *http.Request) (url.Values, []string) {
	if req == nil {
		return nil, nil
	}
	form := peek.Form(req)
	_, escaped, _ := req.BasicAuth()
	secret, _ := url.QueryUnescape(escaped) // x/oauth2 has escaped it
	return form, append(secretsIn(form, secret), strings.TrimPrefix(req.Header.Get("Authorization"), "Basic "))
}
