// Package poller_test runs the example poller on the real Azure CLI.
package poller_test

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/azlogin"
)

const lifetime = 8 * time.Second

// Old releases of az print only local time. Read as UTC, an expiry in the first
// zone would be half a day late, and in the second already past.
func TestThePollerOutlivesItsTokensAndStopsWithTheLogin(t *testing.T) {
	interop.Program(t, "az")
	poller := interop.Build(t, "../../../examples/poller", "poller")
	for _, zone := range []string{"Pacific/Auckland", "Pacific/Honolulu"} {
		t.Run(zone, func(t *testing.T) {
			t.Parallel()
			if _, err := os.Stat("/usr/share/zoneinfo/" + zone); err != nil {
				interop.Missing(t, "tzdata") // az would quietly use UTC
			}
			cloud := fakecloud.New(fakecloud.Options{Lifetime: lifetime, OperationTime: time.Hour})
			session := azlogin.User(t, cloud, "TZ="+zone)

			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
			defer cancel()
			go endLoginAfter(ctx, cloud, 3*lifetime)
			cmd := exec.CommandContext(ctx, poller, "-url", session.Server.URL+cloud.ARM.StartOperation(), "-interval", "100ms")
			cmd.Env = session.Env
			out, _ := cmd.CombinedOutput() // the exit code is checked below
			stopped := time.Now()
			t.Logf("%s", out)

			require.Equal(t, 3, cmd.ProcessState.ExitCode())
			assert.Contains(t, string(out), "ExpiredTokenError")
			assert.Contains(t, string(out), "AADSTS700082")
			assert.Contains(t, string(out), "az login")
			assert.Contains(t, string(out), "failed: 0,")
			assert.Zero(t, cloud.ARM.Refusals())

			granted := slices.DeleteFunc(cloud.Issuer.Requests(), func(r fakecloud.TokenRequest) bool { return r.Status != http.StatusOK })
			assert.Greater(t, len(granted), 4, "the login and a token for each lifetime")
			// az rounds expiry down to a second, the last tenth of a token goes
			// unused, and the final run of az can be slow.
			expiry := granted[len(granted)-1].Time.Add(lifetime)
			assert.WithinRange(t, stopped, expiry.Add(-3*time.Second), expiry.Add(20*time.Second))
		})
	}
}

// endLoginAfter ends the login once polling has gone on for d.
func endLoginAfter(ctx context.Context, cloud *fakecloud.Cloud, d time.Duration) {
	for before := cloud.ARM.Requests(); cloud.ARM.Requests() == before && ctx.Err() == nil; {
		time.Sleep(20 * time.Millisecond)
	}
	select {
	case <-time.After(d):
		cloud.Issuer.EndLogin()
	case <-ctx.Done():
	}
}
