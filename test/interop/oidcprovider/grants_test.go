package oidcprovider_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

func TestGrants(t *testing.T) {
	issuer := startProvider(t, time.Hour)
	service := oauth.Config{TokenURL: issuer.url + "/token", ClientID: "service", ClientSecret: "a secret: 100% +plus", Scopes: []string{"read"}}

	t.Run("client credentials give a new token each time", func(t *testing.T) {
		source := oauth.ClientCredentials(service)
		first, err := source.Token(t.Context())
		require.NoError(t, err)
		second, err := source.Token(t.Context())
		require.NoError(t, err)
		assert.NotEqual(t, first.Value, second.Value)
		assert.Equal(t, time.Hour, first.Expiry.Sub(first.IssuedAt))
	})

	for code, spoil := range map[string]func(*oauth.Config){
		"invalid_client": func(c *oauth.Config) { c.ClientSecret = "another secret" },
		"invalid_scope":  func(c *oauth.Config) { c.Scopes = []string{"write"} },
	} {
		t.Run(code+" is permanent", func(t *testing.T) {
			config := service
			spoil(&config)
			_, err := oauth.ClientCredentials(config).Token(t.Context())
			require.ErrorContains(t, err, code)
			assert.True(t, tokensource.IsFatal(err))
			assert.NotErrorIs(t, err, tokensource.ErrExpiredToken)
		})
	}

	// This shows that the fleet's test would notice a token spent twice.
	t.Run("a token spent twice ends the login", func(t *testing.T) {
		first := issuer.call("login")
		source := oauth.RefreshToken(oauth.Config{TokenURL: service.TokenURL, ClientID: "cli"}, first)
		for range 3 {
			_, err := source.Token(t.Context())
			require.NoError(t, err)
		}
		require.Equal(t, counts{Rotations: 3}, issuer.counts())

		other := oauth2.Config{ClientID: "cli", Endpoint: oauth2.Endpoint{TokenURL: service.TokenURL, AuthStyle: oauth2.AuthStyleInParams}}
		_, err := other.TokenSource(t.Context(), &oauth2.Token{RefreshToken: first}).Token()
		require.Error(t, err)
		assert.Equal(t, 1, issuer.counts().Reuses)

		_, err = source.Token(t.Context())
		assert.ErrorIs(t, err, tokensource.ErrExpiredToken)
	})
}
