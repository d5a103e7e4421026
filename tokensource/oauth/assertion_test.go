package oauth_test

import (
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/share"
)

var signingKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func jwtFor(t *testing.T, lifetime time.Duration) string {
	text, err := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims{"exp": time.Now().Add(lifetime).Unix()}).SignedString(signingKey)
	require.NoError(t, err)
	return text
}

func TestEachAttemptHasAnAssertionOfItsOwn(t *testing.T) {
	for audience, want := range map[string]string{"": tokenURL, "https://tenant.invalid/": "https://tenant.invalid/"} {
		synctest.Test(t, func(t *testing.T) {
			seen := map[string]bool{}
			config := served(func(w http.ResponseWriter, req *http.Request) {
				var claims jwt.RegisteredClaims
				token, err := jwt.ParseWithClaims(req.FormValue("client_assertion"), &claims, func(*jwt.Token) (any, error) { return signingKey.Public(), nil },
					jwt.WithAudience(want), jwt.WithIssuer("app"), jwt.WithSubject("app"), jwt.WithExpirationRequired())
				assert.NoError(t, err)
				assert.Equal(t, "key-1", token.Header["kid"])
				assert.False(t, seen[claims.ID], "the same jti came twice")
				if seen[claims.ID] = true; len(seen) < 3 {
					w.WriteHeader(http.StatusServiceUnavailable)
					return
				}
				_, _ = io.WriteString(w, `{"access_token":"granted"}`)
			})
			config.PrivateKey, config.KeyID, config.AssertionAudience = signingKey, "key-1", audience
			r := tokensource.New(oauth.ClientCredentials(config))
			defer r.Close()
			_, err := r.Token(t.Context())
			require.NoError(t, err)
		})
	}
}

type unreachableKMS struct{ crypto.Signer }

func (unreachableKMS) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	return nil, errors.New("the KMS is away")
}

func TestASignersErrorIsTransientAndSpendsNoLogin(t *testing.T) {
	issuer, store := newIssuer(), share.Dir(t.TempDir())
	require.NoError(t, oauth.SaveLogin(t.Context(), store, "login", issuer.logIn()))
	config := issuer.config()
	config.PrivateKey = unreachableKMS{signingKey}
	_, err := oauth.StoredLogin(config, store, "login").Token(t.Context())
	require.ErrorContains(t, err, "the KMS is away")
	assert.False(t, tokensource.IsFatal(err))

	config.PrivateKey = signingKey
	_, err = oauth.StoredLogin(config, store, "login").Token(t.Context())
	assert.NoError(t, err)
}

func TestAClientHasOneProofAtMost(t *testing.T) {
	for says, spoil := range map[string]func(*oauth.Config){
		"Config.ClientSecret and Config.PrivateKey":    func(c *oauth.Config) { c.ClientSecret = "secret" },
		"Config.PrivateKey and Config.ClientAssertion": func(c *oauth.Config) { c.ClientAssertion = constant("assertion") },
		"private key is missing or empty":              func(c *oauth.Config) { c.PrivateKey = ed25519.PrivateKey(nil) },
	} {
		config := served(func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
		config.PrivateKey = signingKey
		spoil(&config)
		_, err := oauth.ClientCredentials(config).Token(t.Context())
		require.ErrorContains(t, err, says)
		assert.True(t, tokensource.IsFatal(err))
	}
}

func TestARefusedJWTBearerEndsTheLoginOnlyIfItHasRunOut(t *testing.T) {
	for lifetime, ended := range map[time.Duration]bool{time.Hour: false, -time.Hour: true} {
		_, err := oauth.JWTBearer(served(answer(400, `{"error":"invalid_grant"}`)), constant(jwtFor(t, lifetime))).Token(t.Context())
		assert.True(t, tokensource.IsFatal(err))
		assert.Equal(t, ended, tokensource.NeedsLogin(err))
	}
}

func TestAnIDTokenHasItsOwnExpiryAndIsStoredApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		idToken, store := jwtFor(t, 10*time.Minute), share.Dir(t.TempDir())
		require.NoError(t, oauth.SaveLogin(t.Context(), store, "login", "refresh"))
		fetch := func(id bool, reply string) (tokensource.Token[string], error) {
			config := served(answer(200, reply))
			config.IDToken = id
			r := tokensource.New(oauth.StoredLogin(config, store, "login"))
			defer r.Close()
			return r.Token(t.Context())
		}

		_, err := fetch(true, `{"access_token":"unwanted","expires_in":3600}`)
		require.ErrorContains(t, err, "ID token")
		assert.True(t, tokensource.IsFatal(err))

		token, err := fetch(true, fmt.Sprintf(`{"id_token":%q,"expires_in":3600}`, idToken))
		require.NoError(t, err)
		assert.Equal(t, idToken, token.Value)
		assert.WithinDuration(t, time.Now().Add(10*time.Minute), token.Expiry, time.Second)

		token, err = fetch(false, `{"access_token":"wanted","expires_in":3600}`)
		require.NoError(t, err)
		assert.Equal(t, "wanted", token.Value)
	})
}
