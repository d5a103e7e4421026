package oauth_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/credfresh/credfresh/internal/issuertest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/share"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func TestEachSourceConforms(t *testing.T) {
	type source = tokensource.Source[string]
	for name, newSource := range map[string]func(*testing.T, oauth.Config) source{
		"ClientCredentials": func(_ *testing.T, c oauth.Config) source { return oauth.ClientCredentials(c) },
		"RefreshToken":      func(_ *testing.T, c oauth.Config) source { return oauth.RefreshToken(c, "refresh-token") },
		"TokenExchange": func(_ *testing.T, c oauth.Config) source {
			return oauth.TokenExchange(c, "jwt", constant("subject-token"))
		},
		"StoredLogin": func(t *testing.T, c oauth.Config) source {
			store := share.Dir(t.TempDir())
			require.NoError(t, oauth.SaveLogin(t.Context(), store, "login", "refresh-token"))
			return oauth.StoredLogin(c, store, "login")
		},
		"FromFunc": func(_ *testing.T, c oauth.Config) source {
			plain := clientcredentials.Config{TokenURL: c.TokenURL, ClientID: c.ClientID, AuthStyle: c.AuthStyle}
			return oauth.FromFunc(func(ctx context.Context) (*oauth2.Token, error) {
				return plain.Token(context.WithValue(ctx, oauth2.HTTPClient, c.HTTPClient))
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			tokentest.RunConformance(t, tokentest.Adapter{
				Connect: func(t *testing.T, issuer *tokentest.Issuer, api *tokentest.API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
					config := served(issuertest.Endpoint(issuer, "The grant is over."))
					config.AuthStyle = oauth2.AuthStyleInParams
					renewer := tokensource.New(newSource(t, config), opts...)
					client := oauth.NewClient(renewer)
					client.Transport.(*tokensource.Transport).Base = api
					return issuertest.Get(client), renewer.Close
				},
			})
		})
	}
}

func TestEachSourceJudgesItsIssuer(t *testing.T) {
	const secret = "correct-horse-battery"
	type source = tokensource.Source[string]
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	for name, c := range map[string]struct {
		person bool
		open   func(*testing.T, oauth.Config) source
	}{
		"ClientCredentials": {false, func(_ *testing.T, c oauth.Config) source {
			c.ClientSecret = secret
			return oauth.ClientCredentials(c)
		}},
		"ClientAssertion": {false, func(_ *testing.T, c oauth.Config) source {
			c.ClientSecret, c.ClientAssertion = "", constant(secret)
			return oauth.ClientCredentials(c)
		}},
		"JWTBearer": {false, func(_ *testing.T, c oauth.Config) source {
			c.ClientSecret, c.PrivateKey = "", key
			return oauth.JWTBearer(c, constant(secret))
		}},
		"TokenExchange": {false, func(_ *testing.T, c oauth.Config) source { return oauth.TokenExchange(c, "jwt", constant(secret)) }},
		"RefreshToken":  {true, func(_ *testing.T, c oauth.Config) source { return oauth.RefreshToken(c, secret) }},
		"StoredLogin": {true, func(t *testing.T, c oauth.Config) source {
			store := share.Dir(t.TempDir())
			require.NoError(t, oauth.SaveLogin(t.Context(), store, "login", secret))
			return oauth.StoredLogin(c, store, "login")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			tokentest.RunSourceConformance(t, tokentest.Source{Secret: secret, Person: c.person,
				ErrorBody: func(code, reason string) string {
					if name == "TokenExchange" && code == "invalid_grant" {
						code = "invalid_request" // as RFC 8693 has it; the other would ask for a new subject token
					}
					return fmt.Sprintf(`{"error":%q,"error_description":%q}`, code, reason)
				},
				Connect: func(t *testing.T, intercept func(http.RoundTripper) http.RoundTripper, opts ...tokensource.Option) (func(context.Context) error, func() error) {
					config := served(issuertest.Endpoint(tokentest.NewIssuer(tokentest.Script{}), ""))
					config.HTTPClient.Transport = intercept(config.HTTPClient.Transport)
					return issuertest.Ask(tokensource.New(c.open(t, config), opts...))
				},
			})
		})
	}
}
