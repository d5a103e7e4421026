package fakecloud

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// An accessToken is what the Issuer remembers of one. Its expiry is exact,
// whereas the exp claim is rounded down to a second.
type accessToken struct {
	expiry    time.Time
	challenge string // claims that the API demands instead, if any
}

// Token issues an access token with no request and no login, for routes that
// stand in for other issuers, such as a managed identity endpoint.
func (i *Issuer) Token(scope string) (token string, expiry time.Time) {
	i.mu.Lock()
	defer i.mu.Unlock()
	token = i.mint(TenantID, ClientID, scope)
	return token, i.accessTokens[token].expiry
}

// Valid reports whether token was issued here and is still good.
func (i *Issuer) Valid(token string) bool {
	t, known := i.lookUp(token)
	return known && t.challenge == "" && time.Now().Before(t.expiry)
}

// Revoke makes every access token issued so far expire now.
func (i *Issuer) Revoke() {
	i.change(func() {
		now := time.Now()
		for _, t := range i.accessTokens {
			if t.expiry.After(now) {
				t.expiry = now
			}
		}
	})
}

// Challenge makes the API answer every access token issued so far with a
// demand for the given claims, as continuous access evaluation does.
func (i *Issuer) Challenge(claims string) {
	i.change(func() {
		for _, t := range i.accessTokens {
			t.challenge = claims
		}
	})
}

func (i *Issuer) lookUp(token string) (accessToken, bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if t, known := i.accessTokens[token]; known {
		return *t, true
	}
	return accessToken{}, false
}

// mint issues an access token. The caller holds i.mu.
func (i *Issuer) mint(tenant, client, scope string) string {
	now := time.Now()
	expiry := now.Add(i.lifetime)
	token := sign(jwt.MapClaims{
		"iss": MemoryURL + "/" + tenant + "/", "aud": strings.TrimSuffix(scope, "/.default"),
		"sub": ObjectID, "oid": ObjectID, "tid": tenant, "appid": client,
		"iat": now.Unix(), "nbf": now.Unix(), "exp": expiry.Unix(), "uti": rand.Text(),
	})
	i.accessTokens[token] = &accessToken{expiry: expiry}
	return token
}

// sign makes a JWT. Nobody checks the signature: the Issuer knows its own
// tokens by their bytes.
func sign(claims jwt.MapClaims) string {
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(rand.Text()))
	if err != nil {
		panic(err) // the claims are only strings and numbers
	}
	return token
}
