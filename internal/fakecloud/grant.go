package fakecloud

import (
	"crypto/rand"
	"crypto/x509"
	"errors"
	"net/url"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// A Grant is the way in which a client proved who it is.
type Grant string

// The grants that an [Issuer] accepts.
const (
	GrantSecret      Grant = "secret"
	GrantCertificate Grant = "certificate"
	GrantAssertion   Grant = "assertion"
	GrantPassword    Grant = "password"
	GrantRefresh     Grant = "refresh token"
)

func (g Grant) isUser() bool { return g == GrantPassword || g == GrantRefresh }

// TrustCertificate lets [ClientID] log in with the key of cert.
func (i *Issuer) TrustCertificate(cert *x509.Certificate) {
	i.change(func() { i.certificates = append(i.certificates, cert) })
}

// Assertion returns a federated token, such as a CI system gives its jobs,
// with which [ClientID] can log in for the next lifetime.
func (i *Issuer) Assertion(lifetime time.Duration) string {
	now := time.Now()
	assertion := sign(jwt.MapClaims{
		"iss": "https://ci.invalid", "sub": "job", "aud": "api://AzureADTokenExchange",
		"iat": now.Unix(), "exp": now.Add(lifetime).Unix(), "jti": rand.Text(),
	})
	i.change(func() { i.assertions[assertion] = now.Add(lifetime) })
	return assertion
}

// RefreshToken returns the refresh token of a person who has just logged in.
func (i *Issuer) RefreshToken() string {
	token := rand.Text()
	i.change(func() { i.refreshTokens[token] = true })
	return token
}

// authenticate checks the proof in a token request. The caller holds i.mu.
func (i *Issuer) authenticate(form url.Values) (Grant, *Failure) {
	switch form.Get("grant_type") {
	case "client_credentials":
		grant, failure := i.authenticateClient(form)
		if form.Get("client_id") != ClientID {
			failure = unknownClient
		}
		return grant, failure
	case "password":
		return GrantPassword, unless(form.Get("username") == Username && form.Get("password") == Password, wrongPassword)
	case "refresh_token":
		return GrantRefresh, unless(i.refreshTokens[form.Get("refresh_token")], unknownRefreshToken)
	}
	return "", unsupportedGrant
}

func (i *Issuer) authenticateClient(form url.Values) (Grant, *Failure) {
	if !form.Has("client_assertion") {
		return GrantSecret, unless(form.Get("client_secret") == i.secret, wrongSecret)
	}
	assertion := form.Get("client_assertion")
	if expiry, ok := i.assertions[assertion]; ok {
		return GrantAssertion, unless(time.Now().Before(expiry), staleAssertion)
	}

	var keys jwt.VerificationKeySet
	for _, cert := range i.certificates {
		keys.Keys = append(keys.Keys, cert.PublicKey)
	}
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(assertion, &claims, func(*jwt.Token) (any, error) { return keys, nil })
	switch {
	case claims.Issuer != ClientID: // only a certificate's assertion is issued by the client itself
		return GrantAssertion, unknownAssertion
	case errors.Is(err, jwt.ErrTokenExpired):
		return GrantCertificate, staleAssertion
	}
	return GrantCertificate, unless(err == nil, unknownCertificate)
}

func unless(ok bool, f *Failure) *Failure {
	if ok {
		return nil
	}
	return f
}
