//go:build unix

package command_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
)

// awaitPage returns the page at url, once it has the words.
func awaitPage(t *testing.T, url, words string) (page string) {
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		require.NoError(c, err)
		resp, err := http.DefaultClient.Do(req)
		require.NoError(c, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		require.NoError(c, err)
		page = string(body)
		assert.Contains(c, page, words)
	}, time.Minute, 100*time.Millisecond)
	return page
}

func (s *shell) startServer(args ...string) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = s.dir, s.env
	interop.Start(s.tb, cmd)
}

func runPrometheusThroughTheProxy(t *testing.T, scrapes string) {
	promtool, prometheus := interop.Program(t, "promtool"), interop.Program(t, "prometheus")
	interop.Program(t, "openssl")
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		assert.Equal(t, "Bearer the-token", req.Header.Get("Authorization"))
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintln(w, "answer 42")
	}))
	t.Cleanup(api.Close)
	sh, proxy, web := newShell(t), interop.FreeAddr(t), interop.FreeAddr(t)
	local := func(text string) string {
		return adapt(t, adapt(t, text, "/etc/credfresh", sh.dir), "127.0.0.1:9201", proxy)
	}
	config := adapt(t, local(snippet(t, "proxy.md", "toml", "secret_file")), "https://metrics.example.com", api.URL)
	sh = asReader(t, sh, adapt(t, config, `type = "google"`, echoed))

	serve := sh.start("sh", "-ec", adapt(t, snippet(t, "proxy.md", "sh", "credfresh serve"), "/etc/credfresh", sh.dir))
	defer func() {
		_ = syscall.Kill(-serve.cmd.Process.Pid, syscall.SIGTERM) // it may have failed
		_ = serve.cmd.Wait()
		assert.Empty(t, serve.output())
	}()
	interop.WaitListening(t, proxy)

	file := sh.write("prometheus.yml", "global: {scrape_interval: 1s}\n"+local(scrapes))
	sh.run(promtool, "check", "config", file)
	sh.startServer(prometheus, "--web.listen-address", web, "--storage.tsdb.path", sh.path("data"), "--config.file", file)
	assert.Contains(t, awaitPage(t, "http://"+web+"/api/v1/query?query=up", `"job"`), `"1"]`, "the scrape failed")
}

// runTheAlert gives promtool the series that examples/health exports for a Source that works and one that fails.
func runTheAlert(t *testing.T, rules string) {
	promtool, sh := interop.Program(t, "promtool"), newShell(t)
	compile := exec.CommandContext(t.Context(), "go", "build", "-o", sh.path("health"), ".")
	compile.Dir, compile.Env = filepath.Join(repository, "examples", "health"), append(os.Environ(), "GOWORK=off")
	out, err := compile.CombinedOutput()
	require.NoError(t, err, "%s", out)
	api := httptest.NewServer(answer("{}"))
	t.Cleanup(api.Close)

	var series strings.Builder
	for _, source := range []string{"echo", "false"} {
		address := interop.FreeAddr(t)
		sh.startServer(sh.path("health"), "-listen", address, "-url", api.URL, "--", source, "the-token")
		for line := range strings.Lines(awaitPage(t, "http://"+address+"/metrics", "\ncredfresh_renewal_failing{")) {
			if end := strings.LastIndex(line, " "); strings.HasPrefix(line, "credfresh_") {
				fmt.Fprintf(&series, "  - {series: %q, values: %q}\n", line[:end], strings.TrimSpace(line[end:])+"x5")
			}
		}
	}

	sh.write("rules.yml", "groups:\n- name: manual\n  rules:\n  "+strings.ReplaceAll(rules, "\n", "\n  "))
	sh.run(promtool, "test", "rules", sh.write("test.yml", fmt.Sprintf(`
rule_files: [rules.yml]
tests:
- interval: 1m
  input_series:
%s
  promql_expr_test:
  - {eval_time: 1m, expr: %[2]q}
  - {eval_time: 2m, expr: %[2]q, exp_samples: [{labels: '{credential="false"}', value: 1}]}
`, &series, `count by (credential) (ALERTS{alertstate="firing"})`)))
}
