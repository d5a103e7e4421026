//go:build unix

package command_test

import (
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkStart times whole processes, and reports the median. The AWS keys are
// long-term ones in a file. The figures for exec are what it adds to true(1),
// with the cleaning up at the end.
func BenchmarkStart(b *testing.B) {
	sh := newShell(b)
	sh = sh.with(
		"AWS_SHARED_CREDENTIALS_FILE="+sh.write("credentials", "[default]\naws_access_key_id = AKIAEXAMPLE\naws_secret_access_key = example\n"),
		"CREDFRESH_CONFIG="+sh.write("config.toml", `[credentials]
keys = { type = "aws" }
api = { type = "command", command = ["echo", '{"access_token": "token-0123456789", "expires_in": 3600}'] }`))
	program := credfresh(b)
	timed := func(b *testing.B, args ...string) time.Duration {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env = sh.dir, sh.env
		began := time.Now()
		out, err := cmd.CombinedOutput()
		took := time.Since(began)
		require.NoError(b, err, "%s", out)
		return took
	}
	for _, row := range []struct {
		name string
		args []string
	}{
		{"exec with a flag", []string{program, "exec", "--aws", "--", "true"}},
		{"exec with two names", []string{program, "exec", "keys", "api", "--", "true"}},
		{"cached token", []string{program, "token", "api", "--cache"}},
	} {
		b.Run(row.name, func(b *testing.B) {
			timed(b, row.args...) // which fills the cache
			var times []time.Duration
			for b.Loop() {
				took := timed(b, row.args...)
				if row.args[1] == "exec" {
					took -= timed(b, "true")
				}
				times = append(times, took)
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
		})
	}
}
