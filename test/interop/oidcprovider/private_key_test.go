package oidcprovider_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/share"
)

func TestDiscoveryAndPrivateKeyJWT(t *testing.T) {
	for kind, generate := range map[string]func() (crypto.Signer, error){
		"RSA":   func() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, 2048) },
		"ECDSA": func() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) },
		"Ed25519": func() (crypto.Signer, error) {
			_, key, err := ed25519.GenerateKey(rand.Reader)
			return key, err
		},
	} {
		t.Run(kind, func(t *testing.T) {
			key, err := generate()
			require.NoError(t, err)
			public, err := x509.MarshalPKIXPublicKey(key.Public())
			require.NoError(t, err)
			issuer := startProvider(t, time.Hour, string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})))
			config := oauth.Config{Issuer: issuer.url, ClientID: "signer", PrivateKey: key}

			// The issuer refuses an assertion that it has seen before.
			assertThreeNewTokens(t, oauth.ClientCredentials(config))

			store := share.Dir(t.TempDir())
			require.NoError(t, oauth.SaveLogin(t.Context(), store, "login", issuer.call("login?client=signer")))
			assertThreeNewTokens(t, oauth.StoredLogin(config, store, "login"))
			assert.Equal(t, counts{Rotations: 3}, issuer.counts())

			config.PrivateKey, err = generate()
			require.NoError(t, err)
			_, err = oauth.ClientCredentials(config).Token(t.Context())
			assert.ErrorContains(t, err, "invalid_client", "with a key that the issuer does not know")
			assert.True(t, tokensource.IsFatal(err))
		})
	}
}

func TestAWrongIssuerIsNamed(t *testing.T) {
	issuer := startProvider(t, time.Hour)
	_, err := oauth.ClientCredentials(oauth.Config{Issuer: issuer.url + "/tenant", ClientID: "service", ClientSecret: "planted"}).Token(t.Context())
	require.ErrorContains(t, err, issuer.url+"/tenant")
	assert.NotContains(t, err.Error(), "planted")
	assert.True(t, tokensource.IsFatal(err))
}

func assertThreeNewTokens(t *testing.T, source tokensource.Source[string]) {
	t.Helper()
	seen := map[string]bool{}
	for range 3 {
		token, err := source.Token(t.Context())
		require.NoError(t, err)
		seen[token.Value] = true
	}
	assert.Len(t, seen, 3)
}
