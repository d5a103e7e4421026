// Package endpoint serves credentials on loopback, in the protocols that the
// AWS and Azure SDKs use inside containers and web apps, and Google's for federation.
package endpoint

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
)

// A Server hands credentials to whoever shows one of its secrets.
type Server struct {
	// Explain words a refusal for a program. Set it before any route.
	Explain func(error) *exit.Error

	url     string
	mux     *http.ServeMux
	http    *http.Server
	cancel  context.CancelFunc // ends the requests
	serving sync.RWMutex       // each request holds it for reading

	mu       sync.Mutex
	secrets  []string
	refusals map[string]error // by credential, until it is served again
}

// Serve starts a Server on listener.
func Serve(listener net.Listener) *Server {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{Explain: exit.Explain, url: "http://" + listener.Addr().String(), mux: http.NewServeMux(), cancel: cancel, refusals: map[string]error{}}
	s.http = &http.Server{
		Handler:        http.HandlerFunc(s.serve),
		BaseContext:    func(net.Listener) context.Context { return ctx },
		ReadTimeout:    10 * time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 16 << 10,
		ErrorLog:       log.New(io.Discard, "", 0),
	}
	go func() { _ = s.http.Serve(listener) }() // it ends with Close
	return s
}

func (s *Server) serve(w http.ResponseWriter, req *http.Request) {
	s.serving.RLock()
	defer s.serving.RUnlock()
	s.mux.ServeHTTP(w, req)
}

// Close stops the Server, and returns once the requests that were waiting have
// ended. It may be called again.
func (s *Server) Close() error {
	err := s.http.Close()
	s.cancel()
	s.serving.Lock()
	defer s.serving.Unlock()
	return err
}

// Refusal returns why a client was left without a credential, or nil if each
// one's latest request was answered.
func (s *Server) Refusal() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var first string
	for name := range s.refusals {
		if first == "" || name < first {
			first = name
		}
	}
	return s.refusals[first]
}

// Record notes how a request for a credential ended. That the client went away
// says nothing about the credential.
func (s *Server) Record(credential string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		delete(s.refusals, credential)
	} else if !errors.Is(err, context.Canceled) {
		s.refusals[credential] = err
	}
}

// Handle adds a route, by a pattern of [http.ServeMux]. The handler must ask for a [Secret].
func (s *Server) Handle(pattern string, handler http.HandlerFunc) { s.mux.Handle(pattern, handler) }

// Describe returns a refusal as one line, for a program to show.
func (s *Server) Describe(err error) string { return message.Line(s.Explain(err)) }

// URL returns the Server's address, with no path.
func (s *Server) URL() string { return s.url }

// A Secret is 128 random bits, written so as to fit in a header or a path.
type Secret string

// NewSecret returns a secret for one route.
func (s *Server) NewSecret() Secret { return s.AddSecret(rand.Text()) }

// AddSecret is NewSecret for one that the user chose.
func (s *Server) AddSecret(text string) Secret {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secrets = append(s.secrets, text)
	return Secret(text)
}

// Secrets returns all that have been made or added.
func (s *Server) Secrets() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.secrets)
}

// Matches reports whether a request has shown the secret.
func (s Secret) Matches(shown string) bool {
	return subtle.ConstantTimeCompare([]byte(s), []byte(shown)) == 1
}

const wrongSecret = "credfresh: the request lacks this endpoint's secret"

// reply sends body as JSON. The Go SDK for AWS reads an error's body only
// under exactly this content type.
func reply[Body namedReply | awsKeys | awsError | azureToken | azureError | googleReply](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // people read the messages
	_ = encoder.Encode(body)     // the client may have gone
}

// refusalCode names the kind of a failure, for a program to match on.
func refusalCode(err error) string {
	switch exit.Code(err) {
	case exit.Login:
		return "LoginNeeded"
	case exit.Config:
		return "Misconfigured"
	default:
		return "IssuerUnavailable"
	}
}
