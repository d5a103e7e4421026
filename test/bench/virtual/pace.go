package virtual

import (
	"cmp"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/busy"
)

const (
	issuerLatency  = 200 * time.Millisecond
	callerDeadline = 10 * time.Second
	coldTenants    = 5_000
	healthyTenants = 2_000
)

// A PaceCase is a load that many tenants put on an issuer with limits.
type PaceCase struct {
	Name     string
	Measures []PaceMeasure

	script busy.Script
	load   func(service) busy.Tally // returns how the calls that matter went
	long   bool                     // too long for every test run; package tokensource tests a smaller one
}

// A PaceMeasure is one figure of a [PaceCase]. Less is better.
type PaceMeasure struct {
	Unit   string
	Target string // the Group's, in words
	Of     func(Pace) Figure
}

// A Pace is how one way of keeping tokens fared in a [PaceCase].
type Pace struct {
	busy.Tally
	busy.Counts
}

// PaceCases lists every case.
var PaceCases = []PaceCase{
	{
		Name: "5,000 cold tenants", Measures: []PaceMeasure{noneFails, lastToken(4 * time.Second)},
		script: busy.Script{}, load: coldStart(callerDeadline),
	},
	{
		Name: "The same, with uneven latency", Measures: []PaceMeasure{noneFails, lastToken(6 * time.Second)},
		script: busy.Script{Uneven: true}, load: coldStart(callerDeadline),
	},
	{
		Name: "A Source that slows down past 8 at once", Measures: []PaceMeasure{noneFails, atOnce(64)},
		script: busy.Script{Cores: 8}, load: coldStart(0),
	},
	rateLimited(100, 50*time.Millisecond),
	rateLimited(100, issuerLatency),
	rateLimited(10, issuerLatency),
	{
		Name: "100 new tenants a second, where the issuer allows 80", Measures: []PaceMeasure{failedShare},
		script: busy.Script{Rate: 80, Pause: time.Second}, load: overload, long: true,
	},
	{
		Name: "10,000 renewals", Measures: []PaceMeasure{atOnce(16), longestWait},
		script: busy.Script{}, load: renewals,
	},
	{
		Name: "2,000 healthy tenants beside 300 that hang", Measures: []PaceMeasure{noneFails},
		script: busy.Script{Fault: othersGet(busy.ErrHangs)}, load: besideHangingKeys,
	},
	{
		Name: "2,000 healthy tenants beside 100 unknown keys a second", Measures: []PaceMeasure{noneFails},
		script: busy.Script{Fault: othersGet(busy.ErrUnknown)}, load: besideUnknownKeys, long: true,
	},
}

func rateLimited(perSecond float64, latency time.Duration) PaceCase {
	return PaceCase{
		Name:     fmt.Sprintf("An issuer that allows %v a second, at %d ms", perSecond, latency.Milliseconds()),
		Measures: []PaceMeasure{noneFails, overIdeal(coldTenants / perSecond), limitedPerToken},
		script:   busy.Script{Latency: latency, Rate: perSecond, Pause: time.Second}, load: coldStart(0),
	}
}

// Run measures a Group and a map of x/oauth2 sources.
func (c PaceCase) Run(t *testing.T) (group, oauth2Map Pace) {
	return c.run(t, groupTokens), c.run(t, oauth2Tokens)
}

func (c PaceCase) run(t *testing.T, open tenantTokens) (p Pace) {
	synctest.Test(t, func(t *testing.T) {
		c.script.Latency = cmp.Or(c.script.Latency, issuerLatency)
		s := service{issuer: busy.NewIssuer(c.script)}
		var closeAll func() error
		s.get, closeAll = open(s.issuer.Source, slog.New(slog.DiscardHandler))
		p = Pace{c.load(s), s.issuer.TakeCounts()}
		require.NoError(t, closeAll())
	})
	return p
}

var (
	noneFails   = PaceMeasure{"failed calls", "0", func(p Pace) Figure { return count(p.Failed) }}
	longestWait = PaceMeasure{"longest wait", "0 s", func(p Pace) Figure { return wait(p.LongestWait) }}

	limitedPerToken = PaceMeasure{"429s for each token", "under 0.2", func(p Pace) Figure {
		ratio := float64(p.Limited) / float64(p.Tokens)
		return Figure{ratio, fmt.Sprintf("%.2f", ratio), ratio < 0.2}
	}}

	failedShare = PaceMeasure{"failed calls", "at most 25%", func(p Pace) Figure {
		share := 100 * float64(p.Failed) / float64(p.Failed+p.Served)
		return Figure{share, fmt.Sprintf("%.0f%%", share), share <= 25}
	}}
)

func lastToken(limit time.Duration) PaceMeasure {
	return PaceMeasure{"until the last token", fmt.Sprintf("at most %v s", limit.Seconds()), func(p Pace) Figure {
		f := wait(p.LongestWait)
		f.OnTarget = p.LongestWait <= limit
		return f
	}}
}

func atOnce(limit int) PaceMeasure {
	return PaceMeasure{"fetches at once", fmt.Sprint("at most ", limit), func(p Pace) Figure {
		return Figure{float64(p.Peak), fmt.Sprint(p.Peak), p.Peak <= limit}
	}}
}

func overIdeal(seconds float64) PaceMeasure {
	return PaceMeasure{"time over the ideal", "at most 1.3", func(p Pace) Figure {
		if p.Failed > 0 {
			return Figure{Text: "n/a"}
		}
		ratio := p.LongestWait.Seconds() / seconds
		return Figure{ratio, fmt.Sprintf("%.2f", ratio), ratio <= 1.3}
	}}
}
