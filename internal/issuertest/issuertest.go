// Package issuertest puts an OAuth 2 token endpoint in front of a
// [tokentest.Issuer], so that the conformance suite can run through a real Source.
package issuertest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

type reply struct {
	Token       string `json:"access_token,omitempty"`
	Type        string `json:"token_type,omitempty"`
	ExpiresIn   int    `json:"expires_in,omitempty"`
	Error       string `json:"error,omitempty"`
	Description string `json:"error_description,omitempty"`
}

// Endpoint grants each request a token of issuer's. Once the login has ended
// it answers invalid_grant, with ended as the description, and to any other
// failure a 503 that quotes it.
func Endpoint(issuer *tokentest.Issuer, ended string) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		token, err := issuer.Token(req.Context())
		status, body := http.StatusOK, reply{Token: token.Value, Type: "Bearer", ExpiresIn: int(time.Until(token.Expiry).Seconds())}
		if tokensource.NeedsLogin(err) {
			status, body = http.StatusBadRequest, reply{Error: "invalid_grant", Description: ended}
		} else if err != nil {
			status, body = http.StatusServiceUnavailable, reply{Error: "temporarily_unavailable", Description: err.Error()}
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
	}
}

// Client returns a client whose every request h answers in memory.
func Client(h http.Handler) *http.Client { return &http.Client{Transport: inMemory{h}} }

type inMemory struct{ http.Handler }

func (h inMemory) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	recorder := httptest.NewRecorder()
	h.ServeHTTP(recorder, req.Clone(req.Context()))
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	resp := recorder.Result()
	resp.Request = req
	return resp, nil
}
