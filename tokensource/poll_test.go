package tokensource_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
)

// poll sends a request every 10 seconds for d, and returns the longest that
// one took after the first. It fails the test if any fails.
func (w *world) poll(d time.Duration) (longest time.Duration) {
	w.t.Helper()
	transport := &tokensource.Transport{Renewer: w.Renewer, Base: w.api}
	req, err := http.NewRequestWithContext(w.t.Context(), http.MethodGet, "https://api.test/operation", nil)
	require.NoError(w.t, err)
	w.token()
	for time.Since(w.start) < d {
		began := time.Now()
		resp, err := transport.RoundTrip(req)
		if err != nil || resp.StatusCode != http.StatusOK {
			w.t.Fatalf("the request at %v got %v, %v", began.Sub(w.start), resp, err)
		}
		longest = max(longest, time.Since(began))
		time.Sleep(10 * time.Second)
	}
	return longest
}

func TestTwelveHourPollHasNoFailedRequestAndNoWait(t *testing.T) {
	for name, c := range map[string]struct {
		script  script
		perHour int // the most fetches
	}{
		"a normal issuer":      {script{}, 2},
		"one that takes 2 s":   {script{Latency: 2 * time.Second}, 2},
		"no expiry given":      {script{OmitExpiry: true}, 13},
		"a token is repeated":  {script{RepeatUntil: 5 * time.Minute}, 4},
		"five-minute lifetime": {script{Lifetime: 5 * time.Minute}, 25},
	} {
		virtual(t, name, func(t *testing.T) {
			w := newWorld(t, c.script)
			assert.Zero(t, w.poll(12*time.Hour))
			assert.Zero(t, w.api.Refusals())
			assert.LessOrEqual(t, len(w.fetches()), 12*c.perHour)
			assert.Empty(t, w.warnings())
		})
	}
	virtual(t, "a revocation", func(t *testing.T) {
		w := newWorld(t, script{})
		time.AfterFunc(5*time.Hour+time.Second, w.issuer.Revoke)
		assert.Zero(t, w.poll(12*time.Hour))
		assert.Equal(t, 1, w.api.Refusals())
	})
}

// The schedule repeats every 40 minutes, so these starts stand for all.
func TestTwelveHourPollOutlastsAnOutageThatStartsAtAnyTime(t *testing.T) {
	for start := time.Second; start < 42*time.Minute; start += 37 * time.Second {
		virtual(t, start.String(), func(t *testing.T) {
			w := newWorld(t, script{})
			w.issuer.Outage(start, 15*time.Minute)
			assert.Zero(t, w.poll(12*time.Hour))
			assert.Zero(t, w.api.Refusals())
		})
	}
}
