package oauth_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/oauth2/google/externalaccount"
	"golang.org/x/oauth2/jwt"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

type subjectSupplier struct{}

func (subjectSupplier) SubjectToken(context.Context, externalaccount.SupplierOptions) (string, error) {
	return "subject", nil
}

// TestTheTokenSourcesOfXOAuth2 covers those behind Google's service account
// keys and workload identity federation, which each report errors their own way.
func TestTheTokenSourcesOfXOAuth2(t *testing.T) {
	private, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	for name, build := range map[string]func(context.Context) (oauth2.TokenSource, error){
		"clientcredentials": func(ctx context.Context) (oauth2.TokenSource, error) {
			return (&clientcredentials.Config{TokenURL: tokenURL}).TokenSource(ctx), nil
		},
		"jwt": func(ctx context.Context) (oauth2.TokenSource, error) {
			return (&jwt.Config{TokenURL: tokenURL, PrivateKey: x509.MarshalPKCS1PrivateKey(private)}).TokenSource(ctx), nil
		},
		"externalaccount": func(ctx context.Context) (oauth2.TokenSource, error) {
			return externalaccount.NewTokenSource(ctx, externalaccount.Config{
				TokenURL: tokenURL, Audience: "api", SubjectTokenType: jwtType, SubjectTokenSupplier: subjectSupplier{},
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				i := newIssuer()
				source := oauth.FromFunc(func(ctx context.Context) (*oauth2.Token, error) {
					ts, err := build(context.WithValue(ctx, oauth2.HTTPClient, i.config().HTTPClient))
					if err != nil {
						return nil, err
					}
					return ts.Token()
				})
				poll(t, i, 41*time.Minute, start(t, source))
				assert.Equal(t, 2, i.requests(), "renewed 20 minutes early")

				i.answerWith(answer(400, `{"error":"invalid_grant","detail":"private words"}`))
				err := failure(t, source)
				assert.Equal(t, "expired", kind(err))
				assertNoSecret(t, err, "private words")

				i.answerWith(answer(503, "private words"))
				err = failure(t, source)
				assert.Equal(t, "transient", kind(err))
				assertNoSecret(t, err, "private words")
			})
		})
	}
}

func TestATokenSourceWithACacheStillOutlastsItsTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		ctx := context.WithValue(t.Context(), oauth2.HTTPClient, i.config().HTTPClient)
		poll(t, i, 150*time.Minute, start(t, oauth.FromTokenSource((&clientcredentials.Config{TokenURL: tokenURL}).TokenSource(ctx))))
		assert.Equal(t, 3, i.requests())
	})
}

func TestExpiresInIsCountedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, oauth.FromTokenSource(oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "A", ExpiresIn: 3600})))
		want := time.Now().Add(time.Hour)
		for range 59 {
			assert.WithinDuration(t, want, fetch(t, p).Expiry, 0)
			time.Sleep(time.Minute)
		}
	})
}

func TestOtherAnswersOfATokenSource(t *testing.T) {
	_, noRefreshToken := new(oauth2.Config).TokenSource(t.Context(), nil).Token()
	for _, c := range []struct {
		token *oauth2.Token
		err   error
		want  string
	}{
		{nil, nil, "permanent"},
		{&oauth2.Token{AccessToken: "A", TokenType: "MAC"}, nil, "permanent"},
		{nil, noRefreshToken, "expired"},
		{nil, &oauth2.RetrieveError{ErrorCode: "invalid_scope"}, "permanent"},
		{nil, tokensource.Permanent(errors.New("no key file")), "permanent"},
		{nil, fmt.Errorf("no route for %s", marker), "transient"},
		{nil, errors.New("app: oauth2: cannot fetch token: 400 Bad Request\nResponse: {\"error\":\"invalid_grant\"}"), "expired"},
	} {
		err := failure(t, oauth.FromFunc(func(context.Context) (*oauth2.Token, error) { return c.token, c.err }))
		assert.Equal(t, c.want, kind(err), "%v", err)
		assertNoSecret(t, err, marker)
	}
}

func TestAnExpiresInThatHoldsADateOutranksTheExpiryMadeFromIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := time.Now().Add(time.Hour)
		theirs := &oauth2.Token{AccessToken: "A", ExpiresIn: want.Unix(), Expiry: time.Now().Add(time.Duration(want.Unix()) * time.Second)}
		assert.Equal(t, want, fetch(t, oauth.FromTokenSource(oauth2.StaticTokenSource(theirs))).Expiry)
	})
}

// The 401 is from https://github.com/Kong/insomnia/pull/1338.
func TestARefreshByXOAuth2IsJudgedAndMaskedAsOurOwn(t *testing.T) {
	const refreshToken, secret = "plain-refresh", "plain-secret"
	server := httptest.NewServer(answer(401, `{"error":"unauthorized","error_description":"no `+refreshToken+` for `+secret+`"}`))
	defer server.Close()
	for _, style := range []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams} {
		config := oauth2.Config{ClientID: "app", ClientSecret: secret, Endpoint: oauth2.Endpoint{TokenURL: server.URL, AuthStyle: style}}
		err := failure(t, oauth.FromTokenSource(config.TokenSource(t.Context(), &oauth2.Token{RefreshToken: refreshToken})))
		assert.Equal(t, "expired", kind(err))
		assertNoSecret(t, err, refreshToken)
		assertNoSecret(t, err, secret)
	}
}

func FuzzFlattenedReply(f *testing.F) {
	f.Add(uint16(400), `{"error":"invalid_grant","error_description":"a\r\nb"}`)
	f.Add(uint16(0), "error=slow_down")
	f.Fuzz(func(t *testing.T, status uint16, body string) {
		err := failure(t, oauth.FromFunc(func(context.Context) (*oauth2.Token, error) {
			return nil, fmt.Errorf("oauth2/google: status code %03d: %s", status%1000, body)
		}))
		assert.ErrorContains(t, err, fmt.Sprint("the issuer answered ", status%1000))
		assert.NotContains(t, err.Error(), "\n")
		assert.Less(t, len(err.Error()), 1000)
	})
}
