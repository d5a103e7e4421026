package tokensource_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// A body notes whether it was closed.
type body struct {
	io.Reader
	closed bool
}

func (b *body) Close() error { b.closed = true; return nil }

// unauthorized answers every request with a 401, and keeps the bodies it sent.
func unauthorized(text string, sent *[]*body) roundTripper {
	return func(*http.Request) (*http.Response, error) {
		b := &body{Reader: strings.NewReader(text)}
		*sent = append(*sent, b)
		return &http.Response{StatusCode: http.StatusUnauthorized, Body: b}, nil
	}
}

func (w *world) client(base http.RoundTripper) *http.Client {
	return &http.Client{Transport: &tokensource.Transport{Renewer: w.Renewer, Base: base}}
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func readAll(t *testing.T, r io.ReadCloser) string {
	t.Helper()
	defer r.Close()
	text, err := io.ReadAll(r)
	assert.NoError(t, err)
	return string(text)
}

func TestTransportLeavesTheRequestAlone(t *testing.T) {
	w := newWorld(t, script{})
	req, err := http.NewRequest(http.MethodGet, "https://api.test/", nil)
	require.NoError(t, err)
	req.Header = http.Header{"Accept": append(make([]string, 0, 4), "text/plain"), "Authorization": {"Basic old"}}

	resp, err := w.client(roundTripper(func(out *http.Request) (*http.Response, error) {
		assert.Equal(t, http.Header{"Accept": {"text/plain"}, "Authorization": {"Bearer " + w.token().Value}}, out.Header)
		out.Header.Add("Accept", "*/*")
		return w.api.RoundTrip(out)
	})).Do(req)
	require.NoError(t, err)
	assert.Equal(t, http.Header{"Accept": {"text/plain"}, "Authorization": {"Basic old"}}, req.Header)
	assert.Empty(t, req.Header["Accept"][:2][1])
	assert.Same(t, req, resp.Request, "the response does not lead to the token")
}

func TestTransportReplaysTheWholeBody(t *testing.T) {
	payload := strings.Repeat("0123456789abcdef", 64)
	for name, c := range map[string]struct {
		body   io.Reader
		status int
		sent   []string
	}{
		"that can be rewound":    {strings.NewReader(payload), http.StatusOK, []string{payload, payload}},
		"or else does not retry": {io.MultiReader(strings.NewReader(payload)), http.StatusUnauthorized, []string{payload}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, script{})
			var mu sync.Mutex
			var sent []string
			server := serve(t, func(rw http.ResponseWriter, req *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				sent = append(sent, readAll(t, req.Body))
				rw.Header().Set("Connection", "close") // a reused connection would let net/http rewind for us
				w.api.ServeHTTP(rw, req)
			})
			w.token()
			w.issuer.Revoke()

			resp, err := w.client(server.Client().Transport).Post(server.URL, "text/plain", c.body)
			require.NoError(t, err)
			readAll(t, resp.Body)
			assert.Equal(t, c.status, resp.StatusCode)
			assert.Equal(t, c.sent, sent)
			assert.Len(t, w.fetches(), 2, "the token is replaced either way")
		})
	}
}

func TestTransportEndsAnExpiry401InTheTypedError(t *testing.T) {
	for _, text := range []string{
		`{"error":{"code":"ExpiredAuthenticationToken"}}`,
		"TOKEN EXPIRED",
		"IDX10223: Lifetime validation failed.",
	} {
		virtual(t, text, func(t *testing.T) {
			var sent []*body
			_, err := newWorld(t, script{}).client(unauthorized(text+shapedSecret, &sent)).Get("https://api.test/")
			assert.ErrorIs(t, err, tokensource.ErrExpiredToken)
			assert.NotContains(t, causes(t, err), shapedSecret)
			require.Len(t, sent, 2)
			assert.True(t, sent[0].closed && sent[1].closed)
		})
	}
}

func TestTransportReturnsAnyOther401Whole(t *testing.T) {
	long := strings.Repeat("wrong audience ", 100_000)
	for name, c := range map[string]struct {
		then     script
		requests int
	}{
		"after a replay":       {script{}, 2},
		"with the same token":  {script{RepeatUntil: time.Minute}, 1},
		"with the issuer down": {script{Err: errUnavailable}, 1},
	} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, script{}, tenMinutesGrace)
			require.NoError(t, w.call())
			w.issuer.SetScript(c.then)
			var sent []*body
			resp, err := w.client(unauthorized(long, &sent)).Get("https://api.test/")
			require.NoError(t, err)
			assert.Zero(t, time.Since(w.start), "it never waits for grace")
			assert.Equal(t, http.StatusUnauthorized, resp.StatusCode)
			require.Len(t, sent, c.requests)
			for i, b := range sent {
				assert.Equal(t, i < len(sent)-1, b.closed)
			}
			assert.Equal(t, len(long), len(readAll(t, resp.Body)))
		})
	}
}

func TestTransportPrefersTheSourcesFatalErrorToAnUnexplained401(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, script{}, tenMinutesGrace)
		require.NoError(t, w.call())
		w.issuer.LogOut()
		_, err := w.client(unauthorized("no", new([]*body))).Get("https://api.test/")
		assert.Equal(t, "log in again", expired(t, err).Hint)
		assert.Zero(t, time.Since(w.start))
	})
}

func TestTransportClosesTheBodyOfARequestThatItNeverSends(t *testing.T) {
	for _, url := range []string{"https://api.test/", "http://api.test/"} {
		w := newWorld(t, script{Err: errBadScope})
		b := &body{Reader: strings.NewReader("x")}
		req, err := http.NewRequest(http.MethodPut, url, b)
		require.NoError(t, err)
		_, err = w.client(w.api).Transport.RoundTrip(req)
		assert.True(t, tokensource.IsFatal(err))
		assert.True(t, b.closed)
		assert.Zero(t, w.api.Requests())
	}
}

func TestTransportWithoutARenewerSaysSo(t *testing.T) {
	_, err := (&tokensource.Transport{}).RoundTrip(httptest.NewRequest(http.MethodGet, "https://api.test/", nil))
	assert.ErrorContains(t, err, "no Renewer")
}
