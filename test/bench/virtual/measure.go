package virtual

import (
	"fmt"
	"testing"
	"time"

	"github.com/credfresh/credfresh/test/bench/cloud"
	"github.com/credfresh/credfresh/test/bench/library"
)

// A Measure is one figure, taken for each library. Less is better.
type Measure struct {
	Scenario string
	Unit     string
	Target   string // credfresh's, in words; empty if it has none

	needsNoExpiry bool
	take          func(Result) Figure
}

// A Figure is one library's value for a [Measure].
type Figure struct {
	Value    float64
	Text     string
	OnTarget bool
}

// A Result holds all that one library did.
type Result struct {
	library.Library
	Outages Outages

	healthy, slow, silent, revoked, behind, ahead, repeating, short job

	one, crowd load
	deadEnd    deadEnd
}

// Run takes lib through every scenario.
func Run(t *testing.T, lib library.Library) Result {
	r := Result{
		Library:   lib,
		Outages:   SweepOutages(t, lib),
		healthy:   runJob(t, lib, cloud.Script{}),
		slow:      runJob(t, lib, cloud.Script{Latency: 2 * time.Second}),
		revoked:   runJob(t, lib, cloud.Script{RevokeAt: 10 * time.Minute}),
		behind:    runJob(t, lib, cloud.Script{Ahead: 10 * time.Minute}),
		ahead:     runJob(t, lib, cloud.Script{Ahead: -10 * time.Minute}),
		repeating: runJob(t, lib, cloud.Script{RepeatUntil: 5 * time.Minute}),
		short:     runJob(t, lib, cloud.Script{Lifetime: 5 * time.Minute}),
		one:       runCrowd(t, lib, 1),
		crowd:     runCrowd(t, lib, crowdSize),
		deadEnd:   runDeadEnd(t, lib),
	}
	if !lib.NeedsExpiry {
		r.silent = runJob(t, lib, cloud.Script{OmitExpiry: true})
	}

	// Otherwise a library that is set up wrongly, or one that spares the issuer
	// by failing, would have figures that look like any others.
	for _, j := range []job{r.healthy, r.slow, r.repeating, r.short} {
		if j.failed > 0 {
			t.Errorf("%s: %d requests failed with a working issuer", lib.Name, j.failed)
		}
	}
	return r
}

// Of returns r's figure, unless the scenario cannot happen to its library.
func (m Measure) Of(r Result) (_ Figure, applies bool) {
	if m.needsNoExpiry && r.NeedsExpiry {
		return Figure{}, false
	}
	return m.take(r), true
}

// A Group is some measures of one kind.
type Group struct {
	Title    string
	Measures []Measure
}

// Groups lists every measure.
var Groups = []Group{
	{"Waits and failed requests", []Measure{
		{Scenario: "Issuer takes 2 s", Unit: "longest wait", Target: "0 s", take: func(r Result) Figure { return wait(r.slow.longestWait) }},
		{Scenario: "No expiry given", Unit: "failed", Target: "0", needsNoExpiry: true, take: func(r Result) Figure { return count(r.silent.failed) }},
		{Scenario: "A revocation", Unit: "failed", Target: "0", take: func(r Result) Figure { return count(r.revoked.failed) }},
		{Scenario: "Clock 10 min slow", Unit: "failed", Target: "0", take: func(r Result) Figure { return count(r.behind.failed) }},
		{Scenario: "Clock 10 min fast", Unit: "failed", Target: "0", take: func(r Result) Figure { return count(r.ahead.failed) }},
		{Scenario: "Always expired", Unit: "time to an error", Target: "0 s", take: func(r Result) Figure { return wait(r.deadEnd.wait) }},
		{Scenario: "Always expired", Unit: "requests sent", Target: "0", take: func(r Result) Figure { return count(r.deadEnd.requests) }},
	}},
	{"Outages: the share of start times that cost a request", []Measure{
		outage(1, "0%"), outage(5, "0%"), outage(10, "0%"), outage(15, "0%"), outage(19, "0%"), outage(25, ""), outage(30, ""),
	}},
	{"Calls to a working issuer", []Measure{
		{Scenario: "One-hour tokens", Unit: "calls an hour", take: func(r Result) Figure { return rate(r.healthy, 0) }},
		{Scenario: "Issuer repeats its token", Unit: "calls an hour", Target: "at most 6", take: func(r Result) Figure { return rate(r.repeating, 6) }},
		{Scenario: "5-minute tokens", Unit: "calls an hour", Target: "at most 25", take: func(r Result) Figure { return rate(r.short, 25) }},
	}},
	{"Calls to a failing issuer: 1,000 callers, and in brackets one", []Measure{
		{Scenario: "Down from the start", Unit: "calls", Target: "as for one", take: func(r Result) Figure { return asForOne(r.crowd.atStart, r.one.atStart) }},
		{Scenario: "Down while the token lasts", Unit: "calls", Target: "as for one", take: func(r Result) Figure { return asForOne(r.crowd.beforeExpiry, r.one.beforeExpiry) }},
		{Scenario: "Down for 2 min past expiry", Unit: "calls", Target: "one in 5 s", take: func(r Result) Figure { return onePerFiveSeconds(r.crowd.afterExpiry, r.one.afterExpiry) }},
	}},
}

func wait(d time.Duration) Figure {
	return Figure{d.Seconds(), fmt.Sprintf("%.2g s", d.Seconds()), d == 0}
}

func count(n int) Figure { return Figure{float64(n), fmt.Sprint(n), n == 0} }

func rate(j job, limit float64) Figure {
	return Figure{j.callsAnHour, fmt.Sprintf("%.1f", j.callsAnHour), j.callsAnHour <= limit}
}

func outage(minutes int, target string) Measure {
	return Measure{Scenario: fmt.Sprintf("%d-minute outage", minutes), Target: target, take: func(r Result) Figure {
		share := r.Outages[minutes]
		return Figure{share, fmt.Sprintf("%.0f%%", share), share == 0}
	}}
}

// onePerFiveSeconds allows for a call at both ends of the aftermath.
func onePerFiveSeconds(crowd, one int) Figure {
	return Figure{float64(crowd), fmt.Sprintf("%d (%d)", crowd, one), crowd <= int(aftermath/(5*time.Second))+1}
}

// asForOne allows for backoff being random, which makes two runs with the same
// callers differ by a few calls.
func asForOne(crowd, one int) Figure {
	return Figure{float64(crowd), fmt.Sprintf("%d (%d)", crowd, one), crowd <= one+one/4+3}
}
