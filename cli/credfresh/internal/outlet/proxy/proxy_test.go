package proxy_test

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/outlet/proxy"
	"github.com/credfresh/credfresh/tokensource"
)

const secret = "the-secret"

// A world is an API under /v1, and a proxy for it whose tokens are numbered from 1.
type world struct {
	t                 *testing.T
	upstream, address string
	reached, refusals atomic.Int32
	api               *httptest.Server
}

func newWorld(t *testing.T, api http.HandlerFunc, changes ...func(*proxy.Config)) *world {
	w := &world{t: t}
	w.api = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, req *http.Request) {
		w.reached.Add(1)
		api(rw, req)
	}))
	t.Cleanup(w.api.Close)
	upstream, err := url.Parse(w.api.URL + "/v1")
	require.NoError(t, err)
	var issued atomic.Int32
	renewer := tokensource.New(tokensource.Func[string](func(context.Context) (tokensource.Token[string], error) {
		return tokensource.Token[string]{Value: fmt.Sprint("token-", issued.Add(1)), Expiry: time.Now().Add(time.Hour)}, nil
	}))
	t.Cleanup(func() { renewer.Close() })
	config := proxy.Config{
		Upstream: upstream, IsSecret: func(shown string) bool { return shown == secret }, Served: func() {},
		Authorize: func(base http.RoundTripper) http.RoundTripper {
			return &tokensource.Transport{Renewer: renewer, Base: base}
		},
		Refused: func(context.Context, error) (int, string) {
			w.refusals.Add(1)
			return http.StatusTeapot, "advice"
		},
	}
	for _, change := range changes {
		change(&config)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(proxy.Serve(t.Context(), listener, config))
	w.upstream, w.address = w.api.URL, listener.Addr().String()
	return w
}

type answer struct {
	status int
	header http.Header
	body   string
}

func read(t *testing.T, resp *http.Response) answer {
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return answer{resp.StatusCode, resp.Header, string(body)}
}

// raw sends a request line and headers just as they are written.
func (w *world) raw(line string, headers ...string) answer {
	conn, err := net.Dial("tcp", w.address)
	require.NoError(w.t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: own.test\r\n%s\r\n", line, strings.Join(append(headers, ""), "\r\n"))
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // read does
	require.NoError(w.t, err)
	return read(w.t, resp)
}

func (w *world) open(body io.Reader) *http.Response {
	req, err := http.NewRequestWithContext(w.t.Context(), http.MethodPost, "http://"+w.address+"/v1", body)
	require.NoError(w.t, err)
	req.Header.Set("Authorization", "Bearer "+secret)
	resp, err := http.DefaultTransport.RoundTrip(req)
	require.NoError(w.t, err)
	return resp
}

func (w *world) post(body io.Reader) answer { return read(w.t, w.open(body)) } //nolint:bodyclose // read does

const bearer = "Authorization: Bearer " + secret

func unknownLength(text string) io.Reader { return io.MultiReader(strings.NewReader(text)) }

func TestARequestWithoutTheSecretOrOutsideUpstreamGoesNowhere(t *testing.T) {
	w := newWorld(t, func(http.ResponseWriter, *http.Request) {})
	for _, header := range []string{"X-Other: " + secret, "Authorization: Bearer", bearer + "x", "Authorization: Basic dGhlLXNlY3JldDo="} {
		assert.Equal(t, http.StatusUnauthorized, w.raw("GET /v1", header).status, header)
	}
	for _, path := range []string{"/", "/v10", "/v1%2Fx", "//v1/x", "/v1/../admin", "/v1/%2e%2E/admin", "/v1/x%2F..%2F..%2Fadmin", "/v1/..;/admin", "/v1/..%5Cadmin", "*"} {
		assert.Equal(t, http.StatusForbidden, w.raw("GET "+path, bearer).status, path)
	}
	assert.Equal(t, http.StatusBadRequest, w.raw("GET "+w.upstream+"/v1", bearer).status)
	assert.Equal(t, http.StatusBadRequest, w.raw("CONNECT "+w.address, bearer).status)
	assert.Equal(t, http.StatusMethodNotAllowed, w.raw("TRACE /v1", bearer).status)
	assert.Zero(t, w.reached.Load())
}

func TestARequestAndItsResponsePassAsTheyAre(t *testing.T) {
	w := newWorld(t, func(rw http.ResponseWriter, req *http.Request) {
		rw.Header()["Content-Type"] = nil
		fmt.Fprintf(rw, "<html>%s %s %v", req.Host, req.RequestURI, req.Header)
	})
	const path = "/v1/a%2Fb//c..d?q=1;2&b=%zz&a"
	for _, header := range []string{bearer, "authorization: token " + secret, "Authorization: Basic bWU6dGhlLXNlY3JldA=="} {
		got := w.raw("GET "+path, header, "Origin: http://own.test", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AA")
		assert.Equal(t, fmt.Sprintf("<html>%s %s map[Authorization:[Bearer token-1] Origin:[%s]]", w.api.Listener.Addr(), path, w.upstream), got.body)
		assert.Empty(t, got.header["Content-Type"])
	}
}

func TestOnlyASmallBodyOfKnownLengthIsReplayed(t *testing.T) {
	small := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		body io.Reader
		want int
	}{
		"small":   {strings.NewReader(small), http.StatusOK},
		"large":   {strings.NewReader(small + "x"), http.StatusUnauthorized},
		"chunked": {unknownLength("x"), http.StatusUnauthorized},
	} {
		w := newWorld(t, func(rw http.ResponseWriter, req *http.Request) {
			length, _ := io.Copy(io.Discard, req.Body)
			if req.Header.Get("Authorization") == "Bearer token-1" {
				rw.WriteHeader(http.StatusUnauthorized)
			}
			fmt.Fprint(rw, length)
		})
		got := w.post(c.body)
		assert.Equal(t, c.want, got.status, name)
		if c.want == http.StatusOK {
			assert.Equal(t, fmt.Sprint(len(small)), got.body)
		}
		assert.Equal(t, http.StatusOK, w.post(unknownLength("x")).status, "%s: the token has been replaced", name)
	}
}

func TestBothBodiesStreamAtOnce(t *testing.T) {
	w := newWorld(t, func(rw http.ResponseWriter, req *http.Request) {
		control := http.NewResponseController(rw)
		assert.NoError(t, control.EnableFullDuplex())
		rw.Header().Set("Content-Length", "6")
		for lines := bufio.NewScanner(req.Body); lines.Scan(); {
			fmt.Fprintln(rw, lines.Text())
			assert.NoError(t, control.Flush())
		}
	})
	body, input := io.Pipe()
	defer input.Close()
	resp := w.open(io.MultiReader(strings.NewReader("1\n"), body))
	defer resp.Body.Close()
	lines := bufio.NewScanner(resp.Body)
	for i := 1; i <= 2; i++ {
		require.True(t, lines.Scan())
		assert.Equal(t, fmt.Sprint(i), lines.Text())
		fmt.Fprintln(input, i+1)
	}
}

func TestLinksToUpstreamLeadThroughTheProxyAndOthersPastIt(t *testing.T) {
	w := newWorld(t, func(rw http.ResponseWriter, req *http.Request) {
		rw.Header().Set("Location", req.Header.Get("To"))
		rw.Header().Set("Link", "<http://"+req.Host+`/v1/items?page=2>; rel="next", <https://docs.example/v1>; rel="help"`)
		rw.WriteHeader(http.StatusFound)
	})
	for to, want := range map[string]string{
		w.upstream + "/v1/a%2Fb?c=d#e": "http://own.test/v1/a%2Fb?c=d#e",
		"next":                         "http://own.test/v1/next",
		"/login":                       w.upstream + "/login",
		"https://other.example/v1":     "https://other.example/v1",
		"http://127.0.0.1:1/v1":        "http://127.0.0.1:1/v1",
	} {
		got := w.raw("GET /v1/items", bearer, "To: "+to)
		assert.Equal(t, want, got.header.Get("Location"))
		assert.Equal(t, `<http://own.test/v1/items?page=2>; rel="next", <https://docs.example/v1>; rel="help"`, got.header.Get("Link"))
	}
	assert.EqualValues(t, 5, w.reached.Load(), "the proxy follows none itself")
}

func TestOnlyAMissingCredentialCountsAsARefusal(t *testing.T) {
	w := newWorld(t, func(rw http.ResponseWriter, _ *http.Request) { http.Error(rw, "expired", http.StatusUnauthorized) })
	assert.Equal(t, "advice\n", w.post(nil).body)
	w.api.Close()
	assert.Equal(t, http.StatusBadGateway, w.post(nil).status)
	assert.EqualValues(t, 1, w.refusals.Load())
}

func TestALargeBodyIsSpooledToBeSigned(t *testing.T) {
	spool, content := t.TempDir(), strings.Repeat("x", 3<<20)
	keys := tokensource.New(tokensource.Func[aws.Keys](func(context.Context) (tokensource.Token[aws.Keys], error) {
		return tokensource.Token[aws.Keys]{Value: aws.Keys{AccessKeyID: "AKIA", SecretAccessKey: "secret"}}, nil
	}))
	defer keys.Close()
	spooled := func() int {
		files, _ := os.ReadDir(spool)
		return len(files)
	}
	signing := func(service string) *world {
		return newWorld(t, func(rw http.ResponseWriter, req *http.Request) {
			files := spooled()
			length, _ := io.Copy(io.Discard, req.Body)
			fmt.Fprint(rw, files, req.ContentLength, length, " ", req.Header.Get("X-Amz-Content-Sha256"))
		}, func(c *proxy.Config) {
			c.Spool, c.StreamsKnownLength = spool, service == "s3"
			c.Authorize = func(base http.RoundTripper) http.RoundTripper {
				return &aws.Transport{Renewer: keys, Service: service, Region: "eu-west-3", Base: base}
			}
		})
	}
	search, s3 := signing("aoss"), signing("s3")
	awaitRemoval := func() { require.Eventually(t, func() bool { return spooled() == 0 }, time.Minute, time.Millisecond) }
	assert.Equal(t, "0 3145728 3145728 UNSIGNED-PAYLOAD", s3.post(strings.NewReader(content)).body)
	assert.Equal(t, "1 3145728 3145728 UNSIGNED-PAYLOAD", s3.post(unknownLength(content)).body)
	awaitRemoval()
	assert.Equal(t, fmt.Sprintf("1 3145728 3145728 %x", sha256.Sum256([]byte(content))), search.post(strings.NewReader(content)).body)
	awaitRemoval()
	assert.Equal(t, http.StatusRequestEntityTooLarge, search.raw("PUT /v1", bearer, "Content-Length: 6000000000").status)
	require.NoError(t, os.Remove(spool))
	assert.Equal(t, http.StatusInsufficientStorage, search.post(unknownLength("x")).status)
}
