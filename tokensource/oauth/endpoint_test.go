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
	"golang.org/x/oauth2/clientcredentials"

	"github.com/credfresh/credfresh/tokensource"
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
		"the header first":            {0, "s", answer(200, token), nil, []string{"header", "header"}},
		"the form, once learnt":       {0, "s", answer(401, `{"error":"invalid_client"}`), answer(200, token), []string{"header", "form", "form"}},
		"the form after a bare 401":   {0, "s", answer(401, ""), answer(200, token), []string{"header", "form", "form"}},
		"no second post on a 5xx":     {0, "s", answer(500, `{"error":"invalid_client"}`), nil, []string{"header", "header"}},
		"nor on a refused grant":      {0, "s", answer(401, `{"error":"invalid_grant"}`), nil, []string{"header", "header"}},
		"nor on a broken reply":       {0, "s", answer(200, "{"), nil, []string{"header", "header"}},
		"a stated style is kept":      {oauth2.AuthStyleInHeader, "s", answer(401, ""), nil, []string{"header", "header"}},
		"a public client has a form":  {0, "", nil, answer(200, token), []string{"form", "form"}},
		"or an empty password":        {0, "", answer(200, token), answer(401, ""), []string{"form", "header", "header"}},
		"the form after any no":       {0, "s", answer(400, `{"status":400,"message":"missing client id"}`), answer(200, token), []string{"header", "form", "form"}},
		"but not one about the token": {0, "s", answer(400, `{"error":"invalid_request","error_description":"The refresh token is invalid"}`), nil, []string{"header", "header"}},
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

func TestTheStyleThatGotFurthestGivesTheReason(t *testing.T) {
	noClient, dead := answer(401, `{"error":"invalid_client"}`), answer(401, `{"error":"invalid_token"}`)
	for _, c := range []struct {
		header, form http.HandlerFunc
		want, says   string
	}{
		{noClient, dead, "expired", "invalid_token"},
		{dead, noClient, "expired", "invalid_token"},
		{noClient, answer(401, ""), "permanent", "invalid_client"},
		{noClient, answer(400, `{"message":"missing Authorization header"}`), "permanent", "invalid_client"},
		{noClient, answer(503, ""), "transient", "503"},
	} {
		config := served(func(w http.ResponseWriter, req *http.Request) {
			if _, _, ok := req.BasicAuth(); ok {
				c.header(w, req)
			} else {
				c.form(w, req)
			}
		})
		config.ClientSecret = "s"
		err := failure(t, oauth.RefreshToken(config, "R"))
		assert.Equal(t, c.want, kind(err), "%v", err)
		assert.ErrorContains(t, err, c.says)
	}
}

// As reported in https://github.com/golang/oauth2/issues/783.
func TestAnIssuerThatDoesNotUnescapeTheHeaderWorks(t *testing.T) {
	for _, style := range []oauth2.AuthStyle{oauth2.AuthStyleAutoDetect, oauth2.AuthStyleInHeader} {
		refusals := 0
		config := served(func(w http.ResponseWriter, req *http.Request) {
			if _, secret, _ := req.BasicAuth(); secret != "c2VjcmV0/+A=" {
				refusals++
				answer(401, `{"code":null,"message":"Bad credentials"}`)(w, req)
				return
			}
			answer(200, `{"access_token":"A"}`)(w, req)
		})
		config.ClientSecret, config.AuthStyle = "c2VjcmV0/+A=", style
		source := oauth.ClientCredentials(config)
		fetch(t, source)
		refusals = 0
		fetch(t, source)
		assert.Zero(t, refusals, "the style is remembered")
	}
}

func TestOnlyClientCredentialsMayRenameTheirGrant(t *testing.T) {
	i := newIssuer()
	config := i.config()
	config.Params = url.Values{"grant_type": {"account_credentials"}}
	err := failure(t, oauth.RefreshToken(config, "R"))
	require.ErrorContains(t, err, `"grant_type"`)
	assert.Equal(t, "permanent", kind(err))

	fetch(t, oauth.ClientCredentials(config))
	assert.Equal(t, []url.Values{{"grant_type": {"account_credentials"}, "client_id": {"app"}}}, i.forms)
}

func TestARedirectIsNotFollowed(t *testing.T) {
	for _, status := range []int{301, 302, 303, 307, 308} {
		i := newIssuer()
		i.answerWith(http.RedirectHandler("https://elsewhere.invalid/", status).ServeHTTP)
		config := i.config()
		config.ClientSecret = "s"
		config.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return nil }
		ctx := context.WithValue(t.Context(), oauth2.HTTPClient, config.HTTPClient)
		theirs := clientcredentials.Config{TokenURL: tokenURL, ClientSecret: "s", AuthStyle: oauth2.AuthStyleInParams}
		for n, source := range []tokensource.Source[string]{
			oauth.RefreshToken(config, "R"), oauth.ClientCredentials(config), oauth.TokenExchange(config, jwtType, constant("S")), oauth.FromFunc(theirs.Token),
		} {
			_, err := source.Token(ctx)
			require.ErrorContains(t, err, "follows no redirect")
			assert.Equal(t, n+1, i.requests())
		}
	}
}

func TestDiscoveryUnderFromFuncFollowsARedirect(t *testing.T) {
	config := served(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/moved" {
			http.Redirect(w, req, "/moved", http.StatusFound)
		}
	})
	_, err := oauth.FromFunc(func(ctx context.Context) (*oauth2.Token, error) {
		resp, err := oauth2.NewClient(ctx, nil).Get("https://issuer.invalid/.well-known/openid-configuration")
		require.NoError(t, err)
		assert.Equal(t, http.StatusOK, resp.StatusCode)
		return &oauth2.Token{AccessToken: "A"}, resp.Body.Close()
	}).Token(context.WithValue(t.Context(), oauth2.HTTPClient, config.HTTPClient))
	assert.NoError(t, err)
}

func TestAMistakeInTheConfigIsPermanentAndSendsNothing(t *testing.T) {
	for want, spoil := range map[string]func(*oauth.Config){
		"whole URL":  func(c *oauth.Config) { c.TokenURL = "issuer.invalid/token" },
		"TokenURL":   func(c *oauth.Config) { c.TokenURL = "" },
		"plain HTTP": func(c *oauth.Config) { c.TokenURL = "http://issuer.invalid/token" },
		"ClientID":   func(c *oauth.Config) { c.ClientID, c.ClientSecret = "", "s" },
		"AuthStyle":  func(c *oauth.Config) { c.AuthStyle = 7 },
		`"scope"`:    func(c *oauth.Config) { c.Scopes, c.Params = []string{"a"}, url.Values{"scope": {"b"}} },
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
