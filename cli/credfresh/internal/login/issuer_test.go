package login

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource/oauth"
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "credfresh-logins-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	for name, value := range map[string]string{"XDG_STATE_HOME": dir, "LocalAppData": dir, "PATH": dir, "BROWSER": ""} {
		_ = os.Setenv(name, value) // the names are valid
	}
	m.Run()
}

const (
	granted = `200 {"access_token": "access", "refresh_token": "new"}`
	aCode   = `200 {"device_code": "hush-device", "user_code": "ABCD", "verification_uri": "https://issuer.test/device", "interval": 1}`
	hangUp  = "0 "
)

// A scripted issuer gives each path's replies in turn, and then repeats the last. Its client starts with the login "old".
type scripted struct {
	*OAuth
	t    *testing.T
	said chan string

	mu       sync.Mutex
	replies  map[string][]string // "STATUS BODY"
	requests map[string][]*http.Request
}

func newScripted(t *testing.T, replies map[string][]string) *scripted {
	s := &scripted{t: t, said: make(chan string, 100), replies: replies, requests: map[string][]*http.Request{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.OAuth = &OAuth{Name: "api", Config: oauth.Config{Issuer: server.URL, ClientID: rand.Text(), Scopes: []string{"read"}}}
	require.NoError(t, oauth.SaveLogin(t.Context(), s.stored().store, s.stored().key, "old"))
	return s
}

func (s *scripted) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	replies := s.replies[req.URL.Path]
	if replies == nil {
		fmt.Fprintf(w, `{"issuer": "http://%s", "token_endpoint": "http://%[1]s/token", "authorization_endpoint": "http://%[1]s/auth",
			"scopes_supported": ["offline_access"], "authorization_response_iss_parameter_supported": true`, req.Host)
		for path, name := range map[string]string{"/device": "device_authorization_endpoint", "/revoke": "revocation_endpoint"} {
			if s.replies[path] != nil {
				fmt.Fprintf(w, `, %q: "http://%s%s"`, name, req.Host, path)
			}
		}
		fmt.Fprint(w, "}")
		return
	}
	_ = req.ParseForm() // a test misses what is not there
	turn := min(len(s.requests[req.URL.Path]), len(replies)-1)
	s.requests[req.URL.Path] = append(s.requests[req.URL.Path], req)
	if replies[turn] == hangUp {
		panic(http.ErrAbortHandler)
	}
	status, body, _ := strings.Cut(replies[turn], " ")
	code, _ := strconv.Atoi(status)
	w.WriteHeader(code)
	fmt.Fprint(w, body)
}

func (s *scripted) sent(path string) []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[path]
}

func (s *scripted) stored() place {
	stored, err := locate(s.Name, s.Config)
	require.NoError(s.t, err)
	return stored
}

// takeLogin deletes the login and returns its refresh token.
func (s *scripted) takeLogin() string {
	token, err := oauth.DeleteLogin(s.t.Context(), s.stored().store, s.stored().key)
	require.NoError(s.t, err)
	return token
}

func (s *scripted) options(timeout time.Duration) Options {
	return Options{Timeout: timeout, Say: func(line string) { s.said <- line }}
}

// begin starts a login for a browser, and returns the query that the issuer would get.
func (s *scripted) begin(timeout time.Duration) (query url.Values, outcome <-chan error) {
	done := make(chan error, 1)
	go func() { done <- s.LogIn(s.t.Context(), s.options(timeout)) }()
	address, err := url.Parse(regexp.MustCompile(`http\S+`).FindString(<-s.said))
	require.NoError(s.t, err)
	return address.Query(), done
}

func get(t *testing.T, address string) (status int, body string) {
	resp, err := http.Get(address)
	require.NoError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return resp.StatusCode, string(text)
}
