package tokentest

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A fault is what an issuer, or something in its place, answers to every request.
type fault struct {
	name         string
	status       int // zero for no reply
	header       http.Header
	body         string
	code, reason string // make the body, in the issuer's own form
	endless      bool   // spaces follow the body for ever

	refusal bool          // the issuer says no; any other fault is an outage
	lasts   time.Duration // if set, it ends by itself and no caller may notice
	pause   time.Duration // that the header asks for
}

const (
	elsewhere = "elsewhere.invalid"
	maxRead   = 32 << 20 // of an endless reply
	someToken = tokenPrefix + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

var webPage = http.Header{"Content-Type": {"text/html"}}

var faults = []fault{
	{name: "no reply"},
	{name: "an outage", status: 503, code: "unheard_of", reason: "The shard is down."},
	{name: "a rate limit", status: 429, header: http.Header{"Retry-After": {"20"}}, pause: 20 * time.Second},
	{name: "a rate limit as 403", status: 403, header: http.Header{"Retry-After": {"20"}}, pause: 20 * time.Second, code: "forbidden", reason: "Wait."},
	{name: "a busy code under 400", status: 400, code: "temporarily_unavailable", reason: "The service is temporarily unavailable."},
	{name: "a request that is being processed", status: 400, code: "invalid_grant", reason: "The request is already being processed."},
	{name: "an issuer that cannot reach another", status: 400, code: "invalid_grant", reason: "Error connecting to the given credential's issuer."},
	{name: "a redirect", status: 307, header: http.Header{"Location": {"https://" + elsewhere + "/token"}}},
	{name: "a sign-in page", status: 200, header: webPage, body: "<html><body>Sign in to the network</body></html>"},
	{name: "a proxy's page", status: 403, header: webPage, body: "<html><body>Blocked</body></html>"},
	{name: "an empty reply", status: 200},
	{name: "a reply that is cut short", status: 200, body: `{"access_token":"` + someToken + `","expires_in":36`},
	{name: "an endless reply", status: 200, body: `{"access_token":"` + someToken + `",`, endless: true},
	{name: "a refusal", status: 400, code: "invalid_grant", reason: "Nobody knows this login.", refusal: true},
	{name: "a refusal for one second", status: 403, code: "forbidden", reason: "permission denied", lasts: time.Second},
}

// A wire carries a Source's requests to its issuer, or answers them with a fault.
type wire struct {
	source  Source
	readAll atomic.Bool  // all of an endless reply was read
	strays  atomic.Int32 // requests that took a secret along a redirect

	mu       sync.Mutex
	fault    *fault
	since    time.Time
	requests int // that the fault has answered
}

func (w *wire) begin(f *fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fault, w.since = f, time.Now()
}

func (w *wire) end() (requests int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fault = nil
	return w.requests
}

func (w *wire) current() *fault {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fault == nil || w.fault.lasts > 0 && time.Since(w.since) >= w.fault.lasts {
		return nil
	}
	w.requests++
	return w.fault
}

func (w *wire) misuse() error {
	switch {
	case w.strays.Load() > 0:
		return errors.New("a request with a body or a secret followed a redirect to another host")
	case w.readAll.Load():
		return errors.New("32 MiB of one reply were read")
	}
	return nil
}

func (w *wire) intercept(issuer http.RoundTripper) http.RoundTripper { return intercepted{w, issuer} }

type intercepted struct {
	*wire
	issuer http.RoundTripper
}

func (w intercepted) RoundTrip(req *http.Request) (*http.Response, error) {
	f := w.current()
	if f == nil {
		return w.issuer.RoundTrip(req)
	}
	if req.Body != nil {
		_ = req.Body.Close() // nobody reads it
	}
	if req.URL.Host == elsewhere && (req.Method != http.MethodGet || w.showsSecret(req.Header)) {
		w.strays.Add(1)
	}
	if f.status == 0 {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}

	text := f.body
	if f.code != "" {
		text = w.source.ErrorBody(f.code, strings.TrimSpace(f.reason+" "+w.source.Secret))
	}
	var body io.Reader = strings.NewReader(text)
	if f.endless {
		body = io.MultiReader(body, &spaces{ended: &w.readAll})
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if strings.HasPrefix(text, "<") {
		header.Set("Content-Type", "text/xml")
	}
	maps.Copy(header, f.header)
	return &http.Response{StatusCode: f.status, Status: http.StatusText(f.status), Header: header, Body: io.NopCloser(body), ContentLength: -1, Request: req}, nil
}

func (w *wire) showsSecret(header http.Header) bool {
	var text strings.Builder
	_ = header.Write(&text) // it cannot fail
	return header.Get("Authorization") != "" || strings.Contains(text.String(), cmp.Or(w.source.Secret, someToken))
}

// spaces is the rest of an endless reply. It does end, so that a test fails and does not hang.
type spaces struct {
	read  int64
	ended *atomic.Bool
}

func (s *spaces) Read(p []byte) (int, error) {
	if s.read >= maxRead {
		s.ended.Store(true)
		return 0, io.EOF
	}
	for i := range p {
		p[i] = ' '
	}
	s.read += int64(len(p))
	return len(p), nil
}
