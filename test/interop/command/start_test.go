//go:build unix

package command_test

import (
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// BenchmarkWhatExecAdds runs true(1) with and without exec, in turn, on
// long-term keys in a file. The figure includes the cleaning up at the end.
func BenchmarkWhatExecAdds(b *testing.B) {
	sh := newShell(b)
	sh = sh.with("AWS_SHARED_CREDENTIALS_FILE=" + sh.write("credentials", "[default]\naws_access_key_id = AKIAEXAMPLE\naws_secret_access_key = example\n"))
	program := credfresh(b)
	timed := func(args ...string) float64 {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env = sh.dir, sh.env
		began := time.Now()
		out, err := cmd.CombinedOutput()
		took := time.Since(began)
		require.NoError(b, err, "%s", out)
		return took.Seconds() * 1000
	}
	var added float64
	for b.Loop() {
		added += timed(program, "exec", "--aws", "--stop-before", "5m", "--", "true") - timed("true")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(added/float64(b.N), "added-ms")
}
