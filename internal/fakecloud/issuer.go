package fakecloud

import (
	"crypto/x509"
	"net/http"
	"slices"
	"sync"
	"time"
)

// An Issuer hands out access tokens as Entra does, and fails on demand.
type Issuer struct {
	refreshIn time.Duration

	mu            sync.Mutex // covers the rest
	lifetime      time.Duration
	latency       time.Duration
	outageEnd     time.Time
	loginEnded    bool
	failure       *Failure
	secret        string
	certificates  []*x509.Certificate
	assertions    map[string]time.Time // to their expiry
	refreshTokens map[string]bool
	accessTokens  map[string]*accessToken
	requests      []TokenRequest
}

// A TokenRequest records one call to the token endpoint.
type TokenRequest struct {
	Time     time.Time
	Host     string
	Tenant   string
	ClientID string
	Grant    Grant
	Scope    string // without the OpenID scopes that MSAL adds
	Claims   string
	Status   int // of the answer
}

func newIssuer(lifetime, refreshIn time.Duration) *Issuer {
	return &Issuer{
		lifetime:      lifetime,
		refreshIn:     refreshIn,
		secret:        ClientSecret,
		assertions:    map[string]time.Time{},
		refreshTokens: map[string]bool{},
		accessTokens:  map[string]*accessToken{},
	}
}

func (i *Issuer) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{tenant}/.well-known/openid-configuration", discovery("", "/oauth2"))
	mux.HandleFunc("GET /{tenant}/v2.0/.well-known/openid-configuration", discovery("/v2.0", "/oauth2/v2.0"))
	mux.HandleFunc("POST /{tenant}/oauth2/token", i.serveToken)
	mux.HandleFunc("POST /{tenant}/oauth2/v2.0/token", i.serveToken)
	return mux
}

func discovery(issuerPath, endpointPath string) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		authority := origin(req) + "/" + req.PathValue("tenant")
		writeJSON(w, http.StatusOK, map[string]string{
			"issuer":                 authority + issuerPath,
			"authorization_endpoint": authority + endpointPath + "/authorize",
			"token_endpoint":         authority + endpointPath + "/token",
		})
	}
}

// Requests returns every token request so far, failed ones included.
func (i *Issuer) Requests() []TokenRequest {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.requests)
}

// SetLifetime changes the lifetime of tokens issued from now on.
func (i *Issuer) SetLifetime(d time.Duration) { i.change(func() { i.lifetime = d }) }

// SetLatency makes each token request take d, or until its client gives up.
func (i *Issuer) SetLatency(d time.Duration) { i.change(func() { i.latency = d }) }

// SetSecret replaces [ClientSecret] as the one secret that is accepted.
func (i *Issuer) SetSecret(secret string) { i.change(func() { i.secret = secret }) }

// Outage answers token requests with a 503 for the next d. Zero ends an outage.
func (i *Issuer) Outage(d time.Duration) { i.change(func() { i.outageEnd = time.Now().Add(d) }) }

// EndLogin refuses every grant in the way that its kind ends: a secret lapses,
// a refresh token idles out, and so on. Tokens already issued stay good.
func (i *Issuer) EndLogin() { i.change(func() { i.loginEnded = true }) }

// Fail answers every token request with f.
func (i *Issuer) Fail(f Failure) { i.change(func() { i.failure = &f }) }

// Restore undoes [Issuer.Outage], [Issuer.EndLogin] and [Issuer.Fail].
func (i *Issuer) Restore() {
	i.change(func() { i.outageEnd, i.loginEnded, i.failure = time.Time{}, false, nil })
}

func (i *Issuer) change(f func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	f()
}
