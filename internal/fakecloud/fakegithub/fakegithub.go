// Package fakegithub is the part of GitHub's API that an app meets, for tests. It checks
// the signature and the times of an app's assertions, and the expiry of its tokens.
//
// Its errors are in GitHub's words, as its REST documentation and the tests of
// octokit/auth-app.js record them.
package fakegithub

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The app that a Server knows, and who installed it.
const (
	AppID = "1234"
	Owner = "acme"
)

// Key returns the app's private key.
var Key = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048) // it cannot fail
	return key
})

// State is how a Server behaves.
type State struct {
	Installation int           // zero if the app is not installed
	Suspended    bool          // the installation gets no tokens
	Down         bool          // nor does it while the endpoints for apps answer 503
	LimitedUntil time.Time     // or while they answer with a rate limit
	ClockAhead   time.Duration // of the machine's
	Lifetime     time.Duration // of new tokens
	Propagation  time.Duration // for which a new token is refused
	RevokedAt    time.Time     // tokens from before then are refused

	Requests    int    // made as the app
	Issued      int    // tokens
	LastRequest string // the body that asked for the latest one
}

// A Server is one fake GitHub. It serves the same with and without /api/v3.
type Server struct {
	mu     sync.Mutex
	state  State
	tokens map[string]validity
}

type validity struct{ from, until time.Time }

// New returns a Server on which the app is installed.
func New() *Server {
	return &Server{state: State{Installation: 7, Lifetime: time.Hour}, tokens: map[string]validity{}}
}

// Change lets change edit the state.
func (s *Server) Change(change func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

// State returns the state as it is now.
func (s *Server) State() (state State) {
	s.Change(func(now *State) { state = *now })
	return state
}

// Accepts reports whether an installation token works now.
func (s *Server) Accepts(token string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	v, now := s.tokens[token], time.Now()
	return now.Before(v.until) && !now.Before(v.from.Add(s.state.Propagation)) && !v.from.Before(s.state.RevokedAt)
}

// ServeHTTP answers the app's two requests, and any other as a request for a repository.
func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	path := strings.TrimPrefix(req.URL.Path, "/api/v3")
	_, bearer, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.Header().Set("Date", time.Now().Add(s.State().ClockAhead).UTC().Format(http.TimeFormat))
	switch {
	case strings.HasSuffix(path, "/installation"), strings.HasSuffix(path, "/access_tokens"):
		s.serveApp(w, req, path, bearer)
	case s.Accepts(bearer):
		_, _ = io.WriteString(w, `{"id":1,"name":"tools","full_name":"acme/tools"}`)
	default:
		refuse(w, http.StatusUnauthorized, "Bad credentials")
	}
}

func (s *Server) serveApp(w http.ResponseWriter, req *http.Request, path, assertion string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := &s.state
	state.Requests++
	theirNow := time.Now().Add(state.ClockAhead)
	switch flaw := checkAssertion(assertion, theirNow); {
	case state.Down:
		refuse(w, http.StatusServiceUnavailable, "No server is currently available to service your request.")
	case time.Now().Before(state.LimitedUntil):
		w.Header().Set("X-Ratelimit-Remaining", "0")
		w.Header().Set("X-Ratelimit-Reset", strconv.FormatInt(state.LimitedUntil.Add(state.ClockAhead).Unix()+1, 10))
		refuse(w, http.StatusForbidden, "API rate limit exceeded for installation ID 7.")
	case flaw != "":
		refuse(w, http.StatusUnauthorized, flaw)
	case state.Installation != 0 && strings.EqualFold(path, "/users/"+Owner+"/installation"):
		_, _ = fmt.Fprintf(w, `{"id":%d,"account":{"login":%q,"id":99}}`, state.Installation, Owner)
	case path != fmt.Sprintf("/app/installations/%d/access_tokens", state.Installation) || req.Method != http.MethodPost:
		refuse(w, http.StatusNotFound, "Not Found")
	case state.Suspended:
		refuse(w, http.StatusForbidden, "This installation has been suspended")
	default:
		body, _ := io.ReadAll(req.Body)
		if strings.Contains(string(body), "administration") {
			refuse(w, http.StatusUnprocessableEntity, "The permissions requested are not granted to this installation.")
			return
		}
		token := "ghs_" + rand.Text()
		s.tokens[token] = validity{time.Now(), time.Now().Add(state.Lifetime)}
		state.Issued, state.LastRequest = state.Issued+1, string(body)
		w.WriteHeader(http.StatusCreated)
		_, _ = fmt.Fprintf(w, `{"token":%q,"expires_at":%q}`, token, theirNow.Add(state.Lifetime).UTC().Format(time.RFC3339))
	}
}

// checkAssertion returns what GitHub would say against an app's JWT, or "".
func checkAssertion(assertion string, now time.Time) string {
	parts := append(strings.Split(assertion, "."), "", "")
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	var claims struct {
		Iss      json.Number
		Iat, Exp int64
	}
	switch err := json.Unmarshal(payload, &claims); {
	case err != nil, claims.Iss != AppID, rsa.VerifyPKCS1v15(&Key().PublicKey, crypto.SHA256, digest[:], signature) != nil:
		return "A JSON web token could not be decoded"
	case claims.Iat > now.Unix():
		return "'Issued at' claim ('iat') must be an Integer representing the time that the assertion was issued"
	case claims.Exp <= now.Unix():
		return "'Expiration time' claim ('exp') must be a numeric value representing the future time at which the assertion expires"
	case claims.Exp > now.Add(10*time.Minute).Unix():
		return "'Expiration time' claim ('exp') is too far in the future"
	}
	return ""
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"message":%q,"status":"%d"}`, message, status)
}
