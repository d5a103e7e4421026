package oauth_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

const marker = "q7Zk2Lp9Xw4Rt8Vn3Bm6Hs1Jd5Fg0Ca"

func assertNoSecret(t *testing.T, err error, secret string) {
	t.Helper()
	var retrieve *oauth2.RetrieveError
	if errors.As(err, &retrieve) {
		assert.NotContains(t, retrieve.Error()+string(retrieve.Body), secret)
	}
	for ; err != nil; err = errors.Unwrap(err) {
		assert.NotContains(t, fmt.Sprintf("%v %+v %#v", err, err, err), secret)
	}
}

// assertKeeps checks the errors, the log and the events of a failing source.
func assertKeeps(t *testing.T, source tokensource.Source[string], secret string) {
	t.Helper()
	assertNoSecret(t, failure(t, source), secret)
	p := start(t, source, tokensource.WithObserver(func(e tokensource.Event) { assertNoSecret(t, e.Err, secret) }))
	assertNoSecret(t, failure(t, p), secret)
	assert.NotContains(t, p.logged(), secret)
}

func TestNoErrorHoldsAReplysBody(t *testing.T) {
	const plain = "words that no pattern would mask"
	for body, secret := range map[string]string{
		`{"access_token":"` + marker:                                     marker,
		`{"access_token":"` + marker + `","expires_in":-1}`:              marker,
		`{"error":"` + marker + `"}`:                                     marker,
		`{"error":"invalid_grant","error_description":"` + marker + `"}`: marker,
		`{"error":"invalid_grant","detail":"` + plain + `"}`:             plain,
		"<html>" + plain: plain,
	} {
		for _, status := range []int{200, 400, 500} {
			synctest.Test(t, func(t *testing.T) {
				config := served(answer(status, body))
				assertKeeps(t, oauth.ClientCredentials(config), secret)
				assertKeeps(t, oauth.RefreshToken(config, "R"), secret)
				if status != 200 {
					assertKeeps(t, oauth.FromFunc(func(ctx context.Context) (*oauth2.Token, error) {
						theirs := clientcredentials.Config{TokenURL: tokenURL}
						return theirs.Token(context.WithValue(ctx, oauth2.HTTPClient, config.HTTPClient))
					}), secret)
				}
			})
		}
	}
}

func TestAnEchoedRequestIsMasked(t *testing.T) {
	const secret = "correct horse/battery"
	config := served(func(w http.ResponseWriter, req *http.Request) {
		form, _ := io.ReadAll(req.Body)
		answer(400, fmt.Sprintf(`{"error":"invalid_scope","error_description":"%s in %s"}`, secret, form))(w, req)
	})
	assertKeeps(t, oauth.RefreshToken(config, secret), "horse")
	assertKeeps(t, oauth.TokenExchange(config, jwtType, constant(secret)), "horse")
	config.ClientSecret, config.AuthStyle = secret, oauth2.AuthStyleInParams
	assertKeeps(t, oauth.ClientCredentials(config), "horse")
}

func TestAConfigInsideAStructLogsNoSecret(t *testing.T) {
	settings := struct{ Login oauth.Config }{oauth.Config{ClientID: "app", ClientSecret: "hunter"}}
	var out bytes.Buffer
	slog.New(slog.NewJSONHandler(&out, nil)).Info("starting", "settings", settings)
	assert.Contains(t, out.String(), `"ClientID":"app"`)
	assert.NotContains(t, out.String(), "hunter")
}

func TestAConfigAndItsSourcesPrintNoSecret(t *testing.T) {
	config := oauth.Config{
		TokenURL: "https://user:hunter@issuer.invalid/token?key=hunter", ClientID: "app", ClientSecret: "hunter",
		HTTPClient: &http.Client{Transport: roundTripper(func(*http.Request) (*http.Response, error) { return nil, io.EOF })},
	}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v", config, &config, config)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("starting", "config", config)
	for _, source := range []tokensource.Source[string]{
		oauth.ClientCredentials(config), oauth.RefreshToken(config, "hunter"), oauth.TokenExchange(config, jwtType, constant("hunter")),
	} {
		fmt.Fprintf(&out, "%v %+v %#v %v", source, source, source, failure(t, source))
	}
	assert.Contains(t, out.String(), "oauth client app at issuer.invalid")
	assert.NotContains(t, out.String(), "hunter")
}

func TestALoginPrintsNoAccessToken(t *testing.T) {
	i, d := loggedIn(t)
	for _, source := range []tokensource.Source[string]{oauth.StoredLogin(i.config(), d, key), oauth.RefreshToken(i.config(), i.logIn())} {
		fetch(t, source)
		for _, verb := range []string{"%v", "%+v", "%#v", "%d", "%x"} {
			assert.Equal(t, "oauth client app at issuer.invalid", fmt.Sprintf(verb, source))
		}
	}
}
