package oauth_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
)

// tokenURL is only ever reached in memory.
const tokenURL = "https://issuer.invalid/token"

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// served returns a Config whose issuer is handler. As on a network, a client
// that has hung up gets no reply.
func served(handler http.HandlerFunc) oauth.Config {
	return oauth.Config{TokenURL: tokenURL, ClientID: "app", HTTPClient: &http.Client{
		Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
			w := httptest.NewRecorder()
			handler(w, req)
			if err := req.Context().Err(); err != nil {
				return nil, err
			}
			return w.Result(), nil
		}),
	}}
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// An issuer gives hour-long tokens. It rotates refresh tokens, and ends a
// login when one is sent again after its rotation.
type issuer struct {
	mu       sync.Mutex
	forms    []url.Values
	live     map[string]string    // the login of each refresh token that may be spent
	spent    map[string]string    // and of each that has been
	access   map[string]time.Time // expiries
	reuses   int
	serial   int
	override http.HandlerFunc // answers in the issuer's place
	after    func()           // runs once a reply is decided and before it arrives
}

func newIssuer() *issuer {
	return &issuer{live: map[string]string{}, spent: map[string]string{}, access: map[string]time.Time{}}
}

func (i *issuer) config() oauth.Config { return served(i.serve) }

func (i *issuer) with(change func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change()
}

func (i *issuer) logIn() (token string) {
	i.with(func() {
		token = i.name("refresh")
		i.live[token] = token
	})
	return token
}

func (i *issuer) name(kind string) string {
	i.serial++
	return fmt.Sprintf("%s-%d", kind, i.serial)
}

func (i *issuer) answerWith(h http.HandlerFunc) { i.with(func() { i.override = h }) }
func (i *issuer) beforeReplying(f func())       { i.with(func() { i.after = f }) }
func (i *issuer) revokeLogins()                 { i.with(func() { clear(i.live) }) }
func (i *issuer) revokeAccess()                 { i.with(func() { clear(i.access) }) }
func (i *issuer) requests() (n int)             { i.with(func() { n = len(i.forms) }); return n }
func (i *issuer) reused() (n int)               { i.with(func() { n = i.reuses }); return n }

func (i *issuer) serve(w http.ResponseWriter, req *http.Request) {
	_ = req.ParseForm()
	var handler http.HandlerFunc
	var after func()
	i.with(func() {
		i.forms = append(i.forms, req.PostForm)
		if handler, after = i.override, i.after; handler == nil {
			handler = i.grant(req.PostForm.Get("refresh_token"))
		}
	})
	if after != nil {
		after()
	}
	handler(w, req)
}

func (i *issuer) grant(refresh string) http.HandlerFunc {
	next := ""
	if refresh != "" {
		if login, ok := i.spent[refresh]; ok {
			i.reuses++
			for token := range i.live {
				if i.live[token] == login {
					delete(i.live, token)
				}
			}
		}
		login, ok := i.live[refresh]
		if !ok {
			return answer(400, `{"error":"invalid_grant"}`)
		}
		delete(i.live, refresh)
		next = i.name("refresh")
		i.spent[refresh], i.live[next] = login, login
	}
	token := i.name("access")
	i.access[token] = time.Now().Add(time.Hour)
	return answer(200, fmt.Sprintf(`{"access_token":%q,"refresh_token":%q,"expires_in":3600}`, token, next))
}

// RoundTrip is an API that trusts the issuer.
func (i *issuer) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	i.with(func() {
		if !time.Now().Before(i.access[strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")]) {
			answer(401, "token expired")(w, req)
		}
	})
	return w.Result(), nil
}

// A process is a Renewer with its log.
type process struct {
	*tokensource.Renewer[string]
	mu  sync.Mutex
	log bytes.Buffer
}

func start(t *testing.T, source tokensource.Source[string], opts ...tokensource.Option) *process {
	p := &process{}
	logger := slog.New(slog.NewTextHandler(p, &slog.HandlerOptions{Level: slog.LevelDebug}))
	p.Renewer = tokensource.New(source, append(opts, tokensource.WithLogger(logger))...)
	t.Cleanup(func() { _ = p.Close() })
	return p
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(b)
}

func (p *process) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// call makes one request to the issuer's API.
func (p *process) call(api *issuer) error {
	client := &http.Client{Transport: &tokensource.Transport{Renewer: p.Renewer, Base: api}}
	resp, err := client.Get("https://api.invalid/")
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// poll has every process call the API every 5 seconds for d.
func poll(t *testing.T, api *issuer, d time.Duration, processes ...*process) {
	t.Helper()
	var wg sync.WaitGroup
	end := time.Now().Add(d)
	for _, p := range processes {
		wg.Go(func() {
			for time.Now().Before(end) && assert.NoError(t, p.call(api)) {
				time.Sleep(5 * time.Second)
			}
		})
	}
	wg.Wait()
}

func fetch(t *testing.T, source tokensource.Source[string]) tokensource.Token[string] {
	t.Helper()
	token, err := source.Token(t.Context())
	require.NoError(t, err)
	return token
}

func failure(t *testing.T, source tokensource.Source[string]) error {
	t.Helper()
	_, err := source.Token(t.Context())
	require.Error(t, err)
	return err
}

func constant(token string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return token, nil }
}
