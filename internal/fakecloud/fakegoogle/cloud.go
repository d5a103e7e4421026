// Package fakegoogle is a fake of Google's token issuers, its metadata server
// and a little of its APIs, which enforces expiry and revocation.
package fakegoogle

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Cloud answers for any host: in memory as an [http.RoundTripper], or on
// loopback after [Cloud.Listen]. It is safe for concurrent use.
type Cloud struct {
	// URL is where the Cloud's credentials files point.
	URL string

	// Ahead is how far the Cloud's clock is ahead. Set it before the first request.
	Ahead time.Duration

	lifetime time.Duration
	issuers  *http.ServeMux
	apis     *http.ServeMux

	mu       sync.Mutex
	grants   map[string]Grant  // by token
	logins   map[string]string // the user, by refresh token
	serial   int
	failures map[string]Reply // by a part of the path
	requests []Request
	refusals int
}

// A Grant is what a token stands for.
type Grant struct {
	Principal string
	Scopes    string
	Audience  string // of an ID token
	Expiry    time.Time
}

// A Request is one that an issuer got.
type Request struct {
	Method, Host, Target, Body string
	Header                     http.Header
}

// New returns a Cloud whose tokens last for lifetime.
func New(lifetime time.Duration) *Cloud {
	c := &Cloud{
		URL: "https://google.test", lifetime: lifetime, issuers: http.NewServeMux(), apis: http.NewServeMux(),
		grants: map[string]Grant{}, logins: map[string]string{}, failures: map[string]Reply{},
	}
	c.routeIssuers()
	c.routeAPIs()
	return c
}

// Listen serves the Cloud on loopback until the test ends, and sets its URL.
func (c *Cloud) Listen(tb testing.TB) *Cloud {
	server := httptest.NewServer(c)
	tb.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Host is the value of GCE_METADATA_HOST for a Cloud that listens.
func (c *Cloud) Host() string { return strings.TrimPrefix(c.URL, "http://") }

// RoundTrip answers req with no socket.
func (c *Cloud) RoundTrip(req *http.Request) (*http.Response, error) {
	in := req.Clone(req.Context())
	if in.Body == nil {
		in.Body = http.NoBody
	}
	defer in.Body.Close()
	recorder := httptest.NewRecorder()
	c.ServeHTTP(recorder, in)
	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body) // a part of it gets refused
	req.Body = io.NopCloser(bytes.NewReader(body))
	w.Header().Set("Date", time.Now().Add(c.Ahead).UTC().Format(http.TimeFormat))
	if strings.HasPrefix(req.URL.Path, "/computeMetadata/") {
		w.Header().Set("Metadata-Flavor", "Google")
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if _, pattern := c.issuers.Handler(req); pattern == "" {
		c.apis.ServeHTTP(w, req)
		return
	}
	c.requests = append(c.requests, Request{req.Method, req.Host, req.URL.RequestURI(), string(body), req.Header.Clone()})
	for part, reply := range c.failures {
		if strings.Contains(req.URL.Path, part) {
			reply.write(w)
			return
		}
	}
	c.issuers.ServeHTTP(w, req)
}

// FailWith makes the issuers give reply wherever the path contains part.
func (c *Cloud) FailWith(part string, reply Reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures[part] = reply
}

// Recover undoes [Cloud.FailWith].
func (c *Cloud) Recover() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.failures)
}

// RevokeTokens ends the tokens issued so far.
func (c *Cloud) RevokeTokens() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.grants)
}

// EndLogins ends the refresh tokens issued so far.
func (c *Cloud) EndLogins() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.logins)
}

// Requests returns what the issuers were asked.
func (c *Cloud) Requests() []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests)
}

// Refusals returns how many calls to the APIs had no live token.
func (c *Cloud) Refusals() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refusals
}

// Admit judges the token of a call to an API, as for a server of another protocol.
func (c *Cloud) Admit(token string) (_ Grant, live bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.admit(token)
}

func (c *Cloud) admit(token string) (Grant, bool) {
	grant := c.grants[strings.TrimPrefix(token, "Bearer ")]
	live := time.Now().Before(grant.Expiry)
	if !live {
		c.refusals++
	}
	return grant, live
}

// secret returns a new string that no pattern would take for a secret, so that
// a test can tell whether the code under it knew to mask it.
func (c *Cloud) secret(kind string) string {
	c.serial++
	return fmt.Sprintf("%s-%s-%d", Marker, kind, c.serial)
}

// Marker is in every secret that a Cloud makes, except for JWTs and keys.
const Marker = "hush"
