package virtual

import (
	"context"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/test/bench/cloud"
	"github.com/credfresh/credfresh/test/bench/library"
)

func TestMain(m *testing.M) {
	library.Silence()
	os.Exit(m.Run())
}

func TestCredfreshMeetsItsTargets(t *testing.T) {
	t.Parallel()
	meetsItsTargets(t, library.Credfresh)
}

func TestCredfreshGoogleMeetsTheSameTargets(t *testing.T) {
	t.Parallel()
	meetsItsTargets(t, library.CredfreshGoogle)
}

func meetsItsTargets(t *testing.T, lib library.Library) {
	r := Run(t, lib)
	for _, group := range Groups {
		for _, m := range group.Measures {
			figure, _ := m.Of(r)
			t.Logf("%s, %s: %s", m.Scenario, m.Unit, figure.Text)
			if m.Target != "" {
				assert.True(t, figure.OnTarget, "%s, %s: %s, and the target is %s", m.Scenario, m.Unit, figure.Text, m.Target)
			}
		}
	}
	assert.GreaterOrEqual(t, r.Outages.Survived(), 19)
	assert.Positive(t, r.Outages[LongestOutage], "no library can outlast an outage longer than its margin")
}

func TestGroupMeetsItsTargets(t *testing.T) {
	t.Parallel()
	r := runTenants(t, Tenants{Count: TenantCounts[0], Ours: true}, groupTokens)
	t.Logf("%+v", r)
	assert.Equal(t, [3]bool{true, true, true}, r.OnTarget())
	assert.Positive(t, r.FailedIn25, "no library can outlast an outage longer than its margin")
}

var long = flag.Bool("long", false, "also run the cases with tens of thousands of failing keys")

func TestGroupFindsItsIssuersPace(t *testing.T) {
	t.Parallel()
	for _, c := range PaceCases {
		t.Run(c.Name, func(t *testing.T) {
			if c.long && !*long {
				t.Skip("run with -long")
			}
			pace := c.run(t, groupTokens)
			for _, m := range c.Measures {
				figure := m.Of(pace)
				t.Logf("%s: %s", m.Unit, figure.Text)
				assert.True(t, figure.OnTarget, "%s: %s, and the target is %s", m.Unit, figure.Text, m.Target)
			}
		})
	}
}

// x/oauth2 renews 10 seconds before expiry and never retries, so its figures
// can be worked out by hand.
func TestScenariosFindTheFailuresThatArithmeticPredicts(t *testing.T) {
	t.Parallel()
	const pollsAMinute = int(time.Minute / pollInterval)
	lib := library.OAuth2

	assert.Equal(t, 2*time.Second, runJob(t, lib, cloud.Script{Latency: 2 * time.Second}).longestWait)
	assert.InDelta(t, 11*60*pollsAMinute, runJob(t, lib, cloud.Script{OmitExpiry: true}).failed, 1)
	assert.InDelta(t, 50*pollsAMinute, runJob(t, lib, cloud.Script{RevokeAt: 10 * time.Minute}).failed, 1)
	assert.InDelta(t, 10*(10*pollsAMinute-1), runJob(t, lib, cloud.Script{Ahead: 10 * time.Minute}).failed, 1)
	assert.InDelta(t, 12, runJob(t, lib, cloud.Script{Lifetime: 5 * time.Minute}).callsAnHour, 0.1)
	assert.Equal(t, deadEnd{requests: 1}, runDeadEnd(t, lib))
	for minutes, share := range SweepOutages(t, lib) {
		assert.InDelta(t, 100*float64(minutes)/60, share, 0.01, "an outage of %d minutes", minutes)
	}
}

func TestEveryLibraryRenewsWithAHealthyIssuer(t *testing.T) {
	t.Parallel()
	for _, lib := range library.All {
		try(t, lib, cloud.Script{}, func(ctx context.Context, tr trial) {
			assert.Zero(t, tr.pollUntil(ctx, 70*time.Minute).failed, lib.Name)
			assert.Len(t, tr.IssuerCalls(), 2, lib.Name)
		})
	}
}
