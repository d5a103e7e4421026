package tokentest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/credfresh/credfresh/tokensource"
)

// An API accepts an [Issuer]'s live tokens and refuses all others as expired.
// Reach it through [API.Call], as an [http.RoundTripper], or as the
// [http.Handler] of a test server. It is safe for concurrent use.
type API struct {
	issuer             *Issuer
	requests, refusals atomic.Int64
	echoes             bool // a refusal quotes the token, as some real servers' do
}

// NewAPI returns an API that trusts issuer.
func NewAPI(issuer *Issuer) *API { return &API{issuer: issuer} }

// Call makes one request. It suits [tokensource.Renewer.Do], since a dead
// token gives an error marked with [tokensource.Refused].
func (a *API) Call(_ context.Context, token tokensource.Token[string]) error {
	if !a.admit(token.Value) {
		return tokensource.Refused(errors.New("the access token has expired" + a.echo(token.Value)))
	}
	return nil
}

// ServeHTTP answers 200 to a live bearer token, and otherwise a 401 that says
// that the token has expired.
func (a *API) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	token, isBearer := strings.CutPrefix(req.Header.Get("Authorization"), "Bearer ")
	if !isBearer {
		token = ""
	}
	if !a.admit(token) {
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token", error_description="The access token has expired."`)
		w.WriteHeader(http.StatusUnauthorized)
		if a.echoes {
			_, _ = io.WriteString(w, a.echo(token))
		}
	}
}

// RoundTrip answers as [API.ServeHTTP] does, whatever the URL.
func (a *API) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	recorder := httptest.NewRecorder()
	a.ServeHTTP(recorder, req)
	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}

// Requests returns how many requests have come, refused ones included.
func (a *API) Requests() int { return int(a.requests.Load()) }

// Refusals returns how many requests were refused.
func (a *API) Refusals() int { return int(a.refusals.Load()) }

func (a *API) echo(token string) string {
	if !a.echoes {
		return ""
	}
	return ": " + token
}

func (a *API) admit(token string) bool {
	a.requests.Add(1)
	valid := a.issuer.valid(token)
	if !valid {
		a.refusals.Add(1)
	}
	return valid
}
