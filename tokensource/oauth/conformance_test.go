package oauth_test

import (
	"context"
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
