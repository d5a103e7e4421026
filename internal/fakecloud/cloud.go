// Package fakecloud is a small stand-in for Microsoft Entra and Azure Resource
// Manager that enforces expiry for real, for tests and demonstrations.
//
// One [Cloud] serves both, under any host name. Reach it on loopback through
// [Cloud.Listen] or [Cloud.ListenTLS], or in memory, and so in virtual time, as
// an [http.RoundTripper] or an azcore transport.
//
// The issuer answers as any tenant. MSAL needs instance discovery switched off,
// which az does for the authority URL + "/adfs".
package fakecloud

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"time"
)

// The identities that a Cloud knows.
const (
	TenantID       = "11111111-1111-4111-8111-111111111111"
	SubscriptionID = "22222222-2222-4222-8222-222222222222"
	ClientID       = "33333333-3333-4333-8333-333333333333"
	ObjectID       = "44444444-4444-4444-8444-444444444444"
	ClientSecret   = "fakecloud-client-secret"
	Username       = "user@example.test"
	Password       = "fakecloud-password"
)

// MemoryURL is an address for clients that reach a Cloud in memory. Its name
// never resolves.
const MemoryURL = "https://fakecloud.invalid"

// Options shape a [Cloud]. Clients are told lifetimes in whole seconds.
type Options struct {
	Lifetime      time.Duration // of an access token; one hour if zero
	RefreshIn     time.Duration // the issuer's refresh_in hint; none if zero
	OperationTime time.Duration // how long creating a resource takes
	PollInterval  time.Duration // the pause asked of pollers; 10 seconds if zero
}

// A Cloud is an issuer and an API that trusts it. It is safe for concurrent use.
type Cloud struct {
	Issuer *Issuer
	ARM    *ARM

	mux *http.ServeMux
}

// New returns a Cloud in good health. It does no I/O.
func New(opts Options) *Cloud {
	issuer := newIssuer(cmp.Or(opts.Lifetime, time.Hour), opts.RefreshIn)
	arm := newARM(issuer, opts.OperationTime, cmp.Or(opts.PollInterval, 10*time.Second))
	c := &Cloud{Issuer: issuer, ARM: arm, mux: http.NewServeMux()}
	c.mux.Handle("/", issuer.routes())
	api := arm.Protect(arm.routes())
	c.mux.Handle("/subscriptions", api)
	c.mux.Handle("/subscriptions/", api)
	return c
}

// Handle adds a route, as [http.ServeMux.Handle] does. See [ARM.Protect] for
// one that needs a token.
func (c *Cloud) Handle(pattern string, handler http.Handler) { c.mux.Handle(pattern, handler) }

// ServeHTTP answers as the issuer or the API, by the request's path.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, req *http.Request) { c.mux.ServeHTTP(w, req) }

// RoundTrip answers req in memory, whatever its host.
func (c *Cloud) RoundTrip(req *http.Request) (*http.Response, error) {
	received := req.Clone(req.Context())
	received.Host = cmp.Or(req.Host, req.URL.Host)
	if received.Body == nil {
		received.Body = http.NoBody
	}
	defer received.Body.Close()
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	c.ServeHTTP(recorder, received)
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}

// Do is RoundTrip under the name that azcore's ClientOptions.Transport wants.
func (c *Cloud) Do(req *http.Request) (*http.Response, error) { return c.RoundTrip(req) }

// origin returns the scheme and host by which req reached the Cloud.
func origin(req *http.Request) string {
	if req.TLS != nil || req.URL.Scheme == "https" {
		return "https://" + req.Host
	}
	return "http://" + req.Host
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
