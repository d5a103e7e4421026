//go:build unix

package command_test

import (
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/websocket"

	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/minioserver"
)

// A guardedAPI takes only live tokens. It speaks HTTP/2 over TLS, as most do.
type guardedAPI struct {
	*httptest.Server
	scrapes, refusals atomic.Int32

	mu    sync.Mutex
	posts []string
}

func newGuardedAPI(t *testing.T, issuer *tokenIssuer) (*guardedAPI, *shell) {
	api, mux := &guardedAPI{}, http.NewServeMux()
	mux.HandleFunc("/v1/metrics", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "scrapes", api.scrapes.Add(1)) })
	mux.Handle("/v1/echo", websocket.Handler(func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }))
	mux.HandleFunc("PUT /v1/upload", func(_ http.ResponseWriter, req *http.Request) { _, _ = io.Copy(io.Discard, req.Body) })
	mux.HandleFunc("POST /v1/events", func(_ http.ResponseWriter, req *http.Request) {
		api.mu.Lock()
		defer api.mu.Unlock()
		api.posts = append(api.posts, req.FormValue("n"))
	})
	api.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !issuer.accepts(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")) {
			api.refusals.Add(1)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, req)
	}))
	api.EnableHTTP2 = true
	api.StartTLS()
	t.Cleanup(api.Close)
	if runtime.GOOS == "darwin" {
		t.Skip("Go ignores SSL_CERT_FILE there")
	}
	sh := newShell(t)
	return api, sh.with("SSL_CERT_FILE=" + sh.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw}))))
}

func dialEcho(t *testing.T, address, secret string) *websocket.Conn {
	config, err := websocket.NewConfig("ws://"+address+"/v1/echo", "http://"+address)
	require.NoError(t, err)
	config.Header.Set("Authorization", "Bearer "+secret)
	conn, err := config.DialContext(t.Context())
	require.NoError(t, err)
	return conn
}

func assertEchoes(t *testing.T, conn *websocket.Conn) {
	sent, got := rand.Text(), ""
	require.NoError(t, websocket.Message.Send(conn, sent))
	require.NoError(t, websocket.Message.Receive(conn, &got))
	require.Equal(t, sent, got)
}

func TestPrometheusCurlAndAWebSocketLoseNothingThroughTheProxy(t *testing.T) {
	t.Parallel()
	prometheus, issuer := interop.Program(t, "prometheus"), newTokenIssuer(t, tokenLife)
	api, sh := newGuardedAPI(t, issuer)
	address, web, secret := interop.FreeAddr(t), interop.FreeAddr(t), rand.Text()
	sh.write("secret", secret+"\n")
	sh.write("config.toml", fmt.Sprintf("[credentials.it]\n%sproxy = { upstream = '%s/v1', listen = %q, secret_file = 'secret', url_env = 'API_URL', token_env = 'API_TOKEN' }\n",
		issuer.settings, api.URL, address))
	inside, end := sh.under("serve")

	cmd := exec.Command(prometheus, "--web.listen-address", web, "--storage.tsdb.path", sh.path("data"), "--config.file", sh.write("prometheus.yml", fmt.Sprintf(`
scrape_configs:
  - job_name: api
    scrape_interval: 2s
    metrics_path: /v1/metrics
    authorization: { credentials_file: secret }
    static_configs: [{ targets: [%q] }]`, address)))
	cmd.Env = sh.env
	interop.Start(t, cmd)
	curl := inside.start("sh", "-ec", `n=0; until [ -e finished ]; do n=$((n+1)); curl -fsS -u "me:$API_TOKEN" -d n=$n "$API_URL/events"; sleep 0.2; done; seq $n`)
	held := dialEcho(t, address, secret)
	defer held.Close()
	talkUntil := func(done func() bool) {
		for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "Prometheus does not scrape")
			fresh := dialEcho(t, address, secret)
			assertEchoes(t, fresh)
			assertEchoes(t, held)
			fresh.Close()
		}
	}

	talkUntil(func() bool { return api.scrapes.Load() >= 3 })
	talkUntil(func() bool { // again, if a renewal came just in time
		if api.refusals.Load() == 0 {
			issuer.revoke(false)
		}
		return api.refusals.Load() > 0
	})
	const scrapes = int32(3*tokenLife/(2*time.Second)) + 1
	talkUntil(func() bool { return api.scrapes.Load() > scrapes })

	sh.write("finished", "")
	sent := strings.Fields(curl.finish(0))
	api.mu.Lock()
	assert.Equal(t, sent, api.posts)
	api.mu.Unlock()
	query := fmt.Sprintf("min_over_time(up[1h]) == 1 and count_over_time(scrapes[1h]) >= %d", scrapes)
	assert.Contains(t, sh.run("curl", "-fsS", "--data-urlencode", "query="+query, "http://"+web+"/api/v1/query"), `"job":"api"`)
	assert.NotContains(t, end(), "hush")
}

func TestCurlGetsTheAdviceThroughTheProxyWhenTheLoginEnds(t *testing.T) {
	t.Parallel()
	issuer := newTokenIssuer(t, time.Hour)
	api, sh := newGuardedAPI(t, issuer)
	sh.write("config.toml", fmt.Sprintf("[credentials.it]\n%sproxy = { upstream = '%s/v1', url_env = 'API_URL', token_env = 'API_TOKEN' }\n", issuer.settings, api.URL))
	job := sh.start(credfresh(t), "exec", "it", "--config", "config.toml", "--", "sh", "-ec",
		`while :; do curl -sS --fail-with-body -o body --oauth2-bearer "$API_TOKEN" "$API_URL/metrics"; echo served; sleep 0.1; done`)
	job.await("served")
	issuer.revoke(true)
	assert.Contains(t, job.finish(77), "401")
	assert.Contains(t, sh.read("body"), `credfresh: run "credfresh login it`)
}

func TestCurlsRequestsReachMinIOSignedThroughARevocation(t *testing.T) {
	t.Parallel()
	interop.Program(t, "curl")
	minio := minioserver.Start(t)
	sh := newShell(t, minio.Env()...).with("AWS_ENDPOINT_URL_STS=" + minio.URL)
	sh.write("config.toml", fmt.Sprintf("[credentials.it]\ntype = 'aws'\nrole = %q\noidc_file = %q\n"+
		"proxy = { upstream = '%s/%s', service = 's3', region = %q, url_env = 'BUCKET', token_env = 'SECRET' }\n",
		minio.RoleARN, minio.Issuer.TokenFile(t, 10*time.Minute), minio.URL, minioserver.Bucket, minioserver.Region))
	large := strings.Repeat(rand.Text(), 200_000)
	sh.write("large", large)
	sh.write("small", "small")
	inside, end := sh.under("exec")
	oldEnough := time.After(5200 * time.Millisecond) // the refusal of newer keys is taken for a service that has not heard of them
	curl := func(args string) string { return inside.script(`curl -sS --fail-with-body -u "me:$SECRET" ` + args) }
	put := func(args, key, want string) {
		curl(args)
		stored, err := object(t, minio, key)
		require.NoError(t, err)
		assert.True(t, stored == want, "%s differs from the file", key)
	}

	put(`-T small "$BUCKET/a+b%20c=d:e"`, "a+b c=d:e", "small")
	put(`-T - "$BUCKET/chunked" <large`, "chunked", large)
	minio.RevokeKeys(t)
	<-oldEnough
	put(`-T large "$BUCKET/streamed"`, "streamed", large)
	assert.Contains(t, curl(`"$BUCKET?list-type=2&prefix=str"`), "<Key>streamed</Key>")
	assert.True(t, curl(`"$BUCKET/streamed"`) == large, "the download differs from the file")
	end()
}

func TestCurlSeesTheRefusalOfALargeUploadOnceAndThenSucceeds(t *testing.T) {
	t.Parallel()
	issuer := newTokenIssuer(t, time.Hour)
	api, sh := newGuardedAPI(t, issuer)
	sh.write("config.toml", fmt.Sprintf("[credentials.it]\n%sproxy = { upstream = '%s/v1', url_env = 'API_URL', token_env = 'API_TOKEN' }\n", issuer.settings, api.URL))
	sh.write("large", strings.Repeat("x", 30<<20))
	inside, end := sh.under("exec")
	for _, expect := range []string{"Expect: 100-continue", "Expect:"} {
		upload := `curl -sS -o /dev/null -w %{http_code} -H '` + expect + `' --oauth2-bearer "$API_TOKEN" -T large "$API_URL/upload"`
		issuer.revoke(false)
		assert.Equal(t, "401", inside.script(upload), expect)
		assert.Equal(t, "200", inside.script(upload), expect)
	}
	end()
}
