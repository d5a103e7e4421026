package oauth_test

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/tokensource/oauth"
)

func TestTheRequestCarriesTheConfigAsText(t *testing.T) {
	var got *http.Request
	config := served(func(w http.ResponseWriter, req *http.Request) {
		got = req
		assert.NoError(t, req.ParseForm())
		answer(200, `{"access_token":"A"}`)(w, req)
	})
	config.TokenURL, config.ClientID, config.ClientSecret = " "+tokenURL+"\n", "a:b ", "c&d+e\r\n"
	config.Scopes, config.Params = []string{"read", "", "a&b=c"}, url.Values{"resource": {"x", "y"}}
	source := oauth.ClientCredentials(config)
	config.Params["resource"][0] = "changed later"
	fetch(t, source)

	assert.Equal(t, url.Values{"grant_type": {"client_credentials"}, "scope": {"read a&b=c"}, "resource": {"x", "y"}}, got.PostForm)
	id, secret, _ := got.BasicAuth()
	assert.Equal(t, []string{"a%3Ab", "c%26d%2Be"}, []string{id, secret})
}

func TestWhereTheSecretGoes(t *testing.T) {
	const token = `{"access_token":"A"}`
	for name, c := range map[string]struct {
		style        oauth2.AuthStyle
		secret       string
		header, form http.HandlerFunc
		want         []string // over two fetches
	}{
		"the header first":           {0, "s", answer(200, token), nil, []string{"header", "header"}},
		"the form, once learnt":      {0, "s", answer(401, `{"error":"invalid_client"}`), answer(200, token), []string{"header", "form", "form"}},
		"the form after a bare 401":  {0, "s", answer(401, ""), answer(200, token), []string{"header", "form", "form"}},
		"no second post on a 5xx":    {0, "s", answer(500, `{"error":"invalid_client"}`), nil, []string{"header", "header"}},
		"nor on a refused grant":     {0, "s", answer(401, `{"error":"invalid_grant"}`), nil, []string{"header", "header"}},
		"nor on a broken reply":      {0, "s", answer(200, "{"), nil, []string{"header", "header"}},
		"a stated style is kept":     {oauth2.AuthStyleInHeader, "s", answer(401, ""), nil, []string{"header", "header"}},
		"a public client has a form": {0, "", nil, answer(401, ""), []string{"form", "form"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			config := served(func(w http.ResponseWriter, req *http.Request) {
				if _, _, ok := req.BasicAuth(); ok {
					assert.Empty(t, req.FormValue("client_secret"))
					got = append(got, "header")
					c.header(w, req)
					return
				}
				assert.Equal(t, []string{"app", c.secret}, []string{req.FormValue("client_id"), req.FormValue("client_secret")})
				got = append(got, "form")
				c.form(w, req)
			})
			config.AuthStyle, config.ClientSecret = c.style, c.secret
			source := oauth.RefreshToken(config, "R")
			for range 2 {
				_, _ = source.Token(t.Context())
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	i := newIssuer()
	i.answerWith(http.RedirectHandler("https://elsewhere.invalid/", http.StatusTemporaryRedirect).ServeHTTP)
	require.ErrorContains(t, failure(t, oauth.RefreshToken(i.config(), "R")), "follows no redirect")
	assert.Equal(t, 1, i.requests())
}

func TestAMistakeInTheConfigIsPermanentAndSendsNothing(t *testing.T) {
	for want, spoil := range map[string]func(*oauth.Config){
		"whole URL":    func(c *oauth.Config) { c.TokenURL = "issuer.invalid/token" },
		"TokenURL":     func(c *oauth.Config) { c.TokenURL = "" },
		"plain HTTP":   func(c *oauth.Config) { c.TokenURL = "http://issuer.invalid/token" },
		"ClientID":     func(c *oauth.Config) { c.ClientID, c.ClientSecret = "", "s" },
		"AuthStyle":    func(c *oauth.Config) { c.AuthStyle = 7 },
		`"grant_type"`: func(c *oauth.Config) { c.Params = url.Values{"grant_type": {"password"}} },
	} {
		i := newIssuer()
		config := i.config()
		spoil(&config)
		for _, err := range []error{failure(t, oauth.ClientCredentials(config)), failure(t, oauth.RefreshToken(config, "R"))} {
			require.ErrorContains(t, err, want)
			assert.Equal(t, "permanent", kind(err))
		}
		assert.Zero(t, i.requests())
	}
	assert.Equal(t, "permanent", kind(failure(t, oauth.StoredLogin(newIssuer().config(), nil, key))))
}

func TestPlainHTTPNeedsLoopbackOrConsent(t *testing.T) {
	for tokenURL, allow := range map[string]bool{"http://127.0.0.1:1/": false, "http://[::1]/": false, "HTTP://LocalHost/": false, "http://issuer.invalid/": true} {
		config := newIssuer().config()
		config.TokenURL, config.AllowHTTP = tokenURL, allow
		assert.NotEmpty(t, fetch(t, oauth.ClientCredentials(config)).Value)
	}
}

func TestARequestEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		_, err := oauth.ClientCredentials(served(func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() })).Token(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(began))
	})
}

func TestAWholeReplyIsUsedThoughItsConnectionBreaks(t *testing.T) {
	for body, whole := range map[string]bool{
		`{"access_token":"A","refresh_token":"successor"}`: true,
		`{"access_token":"A","refresh_token":"succ`:        false,
		`access_token=A&refresh_token=succ`:                false,
	} {
		i, d := loggedIn(t)
		config := i.config()
		config.HTTPClient.Transport = roundTripper(func(*http.Request) (*http.Response, error) {
			cut := io.MultiReader(strings.NewReader(body), iotest.ErrReader(io.ErrUnexpectedEOF))
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(cut)}, nil
		})
		_, err := oauth.StoredLogin(config, d, key).Token(t.Context())
		assert.Equal(t, whole, err == nil, body)
		assert.Equal(t, whole, strings.Contains(d.get(), "succ"), body)
	}
}
