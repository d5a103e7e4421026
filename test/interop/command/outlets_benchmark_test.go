//go:build linux

package command_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

const fixedToken = "type = 'command'\ncommand = 'echo token-0123456789'\n"

func medianOf(samples []float64) float64 {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

// serveProxy starts credfresh in front of upstream.
func serveProxy(b *testing.B, sh *shell, source, upstream, more string) (address string, pid int) {
	address = interop.FreeAddr(b)
	sh.write("secret", proxySecret)
	sh.write("config.toml", fmt.Sprintf("[credentials.it]\n%sproxy = { upstream = %q, listen = %q, secret_file = 'secret' %s }\n", source, upstream, address, more))
	run := sh.start(credfresh(b), "serve", "it", "--config", "config.toml")
	run.await("CREDFRESH_SECRET=")
	return address, run.cmd.Process.Pid
}

const proxySecret = "a-secret-of-my-own"

// exchange returns the length of the response's body, or -1 if the request failed.
func exchange(b *testing.B, transport http.RoundTripper, method, address string, body io.Reader) int64 {
	req, _ := http.NewRequestWithContext(b.Context(), method, "http://"+address+"/items", body)
	req.Header.Set("Authorization", "Bearer "+proxySecret)
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return -1
	}
	defer resp.Body.Close()
	length, err := io.Copy(io.Discard, resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		return -1
	}
	return length
}

const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
  access_log off; keepalive_requests 1000000;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  upstream api { server %s; keepalive 256; keepalive_requests 1000000; }
  server {
    listen %s;
    location / { proxy_pass http://api; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_set_header Authorization "Bearer token-0123456789"; }
  }
}`

// BenchmarkOutletProxy gives each proxy, a process of its own, a quarter of a second in every round. The
// order turns, and a ratio is the median of the rounds' ratios, so that other load on the machine cancels out.
func BenchmarkOutletProxy(b *testing.B) {
	payload := bytes.Repeat([]byte("x"), 1<<10)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if _, err := io.Copy(io.Discard, req.Body); err == nil && req.Header.Get("Authorization") == "Bearer token-0123456789" {
			w.Header().Set("Content-Type", "text/plain")
			_, _ = w.Write(payload) // the client checks the length
		}
	}))
	defer api.Close()
	sh, bare, nginx := newShell(b), interop.FreeAddr(b), interop.FreeAddr(b)
	ours, _ := serveProxy(b, sh, fixedToken, api.URL, "")
	sh.start(interop.Build(b, "testdata/bareproxy", "bareproxy"), bare, api.URL)
	sh.start(interop.Program(b, "nginx"), "-e", "stderr", "-p", sh.dir, "-c", sh.write("nginx.conf", fmt.Sprintf(nginxConfig, api.Listener.Addr(), nginx)))
	interop.WaitListening(b, bare)
	interop.WaitListening(b, nginx)

	const clients = 16
	transport := &http.Transport{MaxIdleConnsPerHost: clients}
	defer transport.CloseIdleConnections()
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		b.Run(method, func(b *testing.B) {
			sent := map[string][]byte{http.MethodPost: payload}[method]
			rate := func(address string) float64 {
				var done atomic.Int64
				var running sync.WaitGroup
				began := time.Now()
				for range clients {
					running.Go(func() {
						for ; time.Since(began) < time.Second/4; done.Add(1) {
							if exchange(b, transport, method, address, bytes.NewReader(sent)) != int64(len(payload)) {
								b.Error("a request failed")
								return
							}
						}
					})
				}
				running.Wait()
				return float64(done.Load()) / time.Since(began).Seconds()
			}
			order, rates, ratios := []string{ours, bare, nginx}, map[string][]float64{}, map[string][]float64{}
			for round := 0; b.Loop(); round++ {
				for _, address := range order {
					rates[address] = append(rates[address], rate(address))
				}
				for _, address := range order {
					ratios[address] = append(ratios[address], rates[address][round]/rates[bare][round])
				}
				order = append(order[1:], order[0])
			}
			b.ReportMetric(0, "ns/op")
			for name, address := range map[string]string{"credfresh": ours, "bare": bare, "nginx": nginx} {
				b.ReportMetric(medianOf(rates[address]), name+"-req/s")
				if address != bare {
					b.ReportMetric(medianOf(ratios[address]), name+"/bare")
				}
			}
		})
	}
}

// BenchmarkOutletMemory reports how far a process's peak memory rises while
// 1 GiB passes each way. It does so once, whatever -benchtime says.
func BenchmarkOutletMemory(b *testing.B) {
	const size = 1 << 30
	block := []byte(strings.Repeat(rand.Text(), 1<<20)[:1<<20])
	gibibyte := func() io.Reader {
		var blocks []io.Reader
		for range size / len(block) {
			blocks = append(blocks, bytes.NewReader(block))
		}
		return io.MultiReader(blocks...)
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if length, _ := io.Copy(io.Discard, req.Body); length == size {
			_, _ = io.Copy(w, gibibyte()) // the client checks the length
		}
	}))
	defer api.Close()
	sh := newShell(b, "AWS_ACCESS_KEY_ID=AKIAEXAMPLE", "AWS_SECRET_ACCESS_KEY=example")
	for name, settings := range map[string][2]string{"token": {fixedToken}, "signed": {"type = 'aws'\nregion = 'eu-west-3'\n", ", service = 'es'"}} {
		address, pid := serveProxy(b, sh.with("TMPDIR="+b.TempDir()), settings[0], api.URL, settings[1])
		kibibytes := func(field string) (n float64) {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			require.NoError(b, err)
			_, rest, _ := strings.Cut(string(status), field+":")
			_, err = fmt.Sscan(rest, &n)
			require.NoError(b, err)
			return n
		}
		before := kibibytes("VmRSS")
		require.EqualValues(b, size, exchange(b, http.DefaultTransport, http.MethodPut, address, gibibyte()))
		defer b.ReportMetric((kibibytes("VmHWM")-before)/1024, name+"-added-MiB")
	}
	for b.Loop() { // or the whole would be run again
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkOutletHelpers times whole processes under exec, in turn. For git that is
// "git credential fill", so the figure includes git and the shell that git starts.
func BenchmarkOutletHelpers(b *testing.B) {
	git, sh := interop.Program(b, "git"), newShell(b)
	sh.write("config.toml", "[credentials.it]\n"+fixedToken+"username = 'bot'\ngit = 'https://git.example'\ndocker = 'registry.example'\n")
	inside, end := sh.with("XDG_RUNTIME_DIR=" + sh.dir).under("exec")
	defer end()
	helper := strings.TrimSpace(inside.script("command -v docker-credential-credfresh"))
	times := map[string][]float64{}
	timed := func(request, want string, args ...string) {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env, cmd.Stdin = inside.dir, inside.env, strings.NewReader(request)
		began := time.Now()
		out, err := cmd.CombinedOutput()
		times[filepath.Base(args[0])] = append(times[filepath.Base(args[0])], time.Since(began).Seconds()*1000)
		require.NoError(b, err, "%s", out)
		assert.Contains(b, string(out), want)
	}
	for b.Loop() {
		timed("url=https://git.example/repo\n", "password=token-0123456789", git, "credential", "fill")
		timed("registry.example", `"token-0123456789"`, helper, "get")
		timed("", "version", credfresh(b), "version") // the cost of starting at all
	}
	b.ReportMetric(0, "ns/op")
	for name, samples := range times {
		b.ReportMetric(medianOf(samples), name+"-ms")
	}
}
