//go:build unix

package command_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/test/interop/azlogin"
)

// azToken returns a shell in which az is logged in, and two commands that print
// the same token there.
func azToken(tb testing.TB) (sh *shell, az, cached []string) {
	session := azlogin.User(tb, fakecloud.New(fakecloud.Options{}))
	resource := session.Server.URL + "/"
	return newShell(tb, session.Env...),
		[]string{"az", "account", "get-access-token", "--resource", resource, "--query", "accessToken", "--output", "tsv"},
		[]string{credfresh(tb), "token", "--azure", "--scope", resource + "/.default", "--cache"}
}

func TestTokenPrintsAzsTokenUntilAzLogsOut(t *testing.T) {
	t.Parallel()
	sh, az, cached := azToken(t)
	token := sh.run(cached...)
	assert.Equal(t, strings.TrimSpace(sh.run(az...))+"\n", token)
	assert.Equal(t, token, sh.run(cached...))

	sh.run("az", "logout")
	assert.Contains(t, sh.start(cached...).finish(77), "az login")
}

// BenchmarkCachedTokenBesideAz times whole processes in turn. Both answer from
// their own caches.
func BenchmarkCachedTokenBesideAz(b *testing.B) {
	sh, az, cached := azToken(b)
	token := sh.run(cached...)
	timed := func(args []string) float64 {
		began := time.Now()
		out := sh.run(args...)
		took := time.Since(began)
		assert.Equal(b, token, out)
		return took.Seconds() * 1000
	}
	var ours, theirs float64
	for b.Loop() {
		ours += timed(cached)
		theirs += timed(az)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours/float64(b.N), "credfresh-ms")
	b.ReportMetric(theirs/float64(b.N), "az-ms")
	b.ReportMetric(theirs/ours, "times-faster")
}
