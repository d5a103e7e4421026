package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/credfresh/credfresh/test/bench/realtime"
)

// The targets.
const (
	cachedOverFloor   = 1.15
	callOverFloor     = 1.3
	lateOverBare      = 2
	transportOverPeer = 0.7
	sdkOverPlain      = 1.03
	policyOverEmpty   = 1.05
	signingOverBare   = 1.05
	grpcOverPeer      = 1.05
	bytesPerRenewer   = 1024
	noTarget          = 0
)

// Real returns the tables of the real-time measurements.
func Real(r realtime.Results) string {
	var s sheet
	s.heading("A cached token")
	s.columns("Cache", "Serial", "Parallel", "Allocations")
	parallel := append([]realtime.Timing{r.Parallel.Floor, r.Parallel.Ours, r.Parallel.OurCall}, r.Parallel.Peers...)
	for i, t := range append([]realtime.Timing{r.Serial.Floor, r.Serial.Ours, r.Serial.OurCall}, r.Serial.Peers...) {
		allocs := fmt.Sprintf("%.0f", t.Allocs)
		s.row(t.Name, span(t.Nanoseconds()), span(parallel[i].Nanoseconds()), judged(allocs, !strings.HasPrefix(t.Name, r.Serial.Ours.Name) || allocs == "0"))
	}
	s.WriteString("\n")
	s.columns("credfresh over", "Ratio", "Target")
	s.cachedRatios("serial", r.Serial)
	s.cachedRatios("parallel", r.Parallel)

	s.heading("One request")
	s.columns("Request", "With credfresh", "Without", "Ratio", "Target", "Control")
	s.duel("`Transport`, against `oauth2.Transport`", r.Transport, transportOverPeer)
	s.duel("`aws.Transport`, against the SDK's bare signer", r.Signing, signingOverBare)
	s.duel("A signed AWS call", r.AWS, sdkOverPlain)
	s.duel("An azcore call", r.Azure, noTarget)
	s.duel("An azcore call, against one with an empty policy", r.AzureOverEmptyPolicy, policyOverEmpty)
	s.duel("An azcore call, without `Policy`", r.AzureNoPolicy, sdkOverPlain)
	s.duel("A unary gRPC call, against `oauth.TokenSource`", r.GRPC, grpcOverPeer)

	s.heading("Many Renewers")
	s.fleets(r)
	s.WriteString("\n")
	s.tenantCosts(r)
	return s.String()
}

func (s *sheet) cachedRatios(mode string, c realtime.Cached) {
	fastest := slices.MinFunc(c.Peers, func(a, b realtime.Timing) int { return cmp.Compare(a.Nanoseconds(), b.Nanoseconds()) })
	s.row(c.Floor.Name+", "+mode, judgedRatio(c.Ours.Over(c.Floor), cachedOverFloor), atMost(cachedOverFloor))
	s.row("the same for `Begin` and `Report`", judgedRatio(c.OurCall.Over(c.Floor), callOverFloor), atMost(callOverFloor))
	s.row("the fastest peer, "+mode+": "+fastest.Name, judgedRatio(c.Ours.Over(fastest), 1), atMost(1))
}

func (s *sheet) duel(name string, d realtime.Duel, limit float64) {
	cost := func(t realtime.Timing) string {
		return fmt.Sprintf("%s, %.0f allocations", span(t.Nanoseconds()), t.Allocs)
	}
	figure, target := ratio(d.Ours.Over(d.Peer)), "none"
	if limit != noTarget {
		figure, target = judgedRatio(d.Ours.Over(d.Peer), limit), atMost(limit)
	}
	s.row(name, cost(d.Ours), cost(d.Peer), figure, target, ratio(d.Control.Over(d.Peer)))
}

func (s *sheet) fleets(r realtime.Results) {
	small, large := realtime.FleetSizes[0], realtime.FleetSizes[1]
	limit := float64(large) / float64(small)
	growth := func(from, to float64) string { return judged(fmt.Sprintf("%.1f", to/from), to/from < limit+0.05) } // as rounded
	s.columns("Renewers", fmt.Sprint(small), fmt.Sprint(large), "Growth", "Target")

	a, b := r.Burst[0], r.Burst[1]
	bytes := func(f realtime.Fleet) string {
		return judged(fmt.Sprintf("%.0f", f.BytesEach), f.BytesEach <= bytesPerRenewer)
	}
	goroutines := func(f realtime.Fleet) string { return judged(fmt.Sprint(f.Goroutines), f.Goroutines == 0) }
	totalA, totalB := a.BytesEach*float64(small), b.BytesEach*float64(large)
	s.row("Bytes each, at rest", bytes(a), bytes(b), "", atMost(bytesPerRenewer))
	s.row("MB in all", fmt.Sprintf("%.1f", totalA/1e6), fmt.Sprintf("%.1f", totalB/1e6), growth(totalA, totalB), "growth "+atMost(limit))
	s.row("Goroutines, at rest", goroutines(a), goroutines(b), "", "0")

	late := func(name string, a, b time.Duration) {
		s.row(name, span(float64(a)), span(float64(b)), growth(float64(a), float64(b)), "growth "+atMost(limit))
	}
	spread := fmt.Sprintf("Lateness, due over %.0f s", realtime.FleetSpread.Seconds())
	late(spread+": median", r.Spread[0].MedianLate, r.Spread[1].MedianLate)
	late(spread+": 99th percentile", r.Spread[0].P99Late, r.Spread[1].P99Late)
	plain := func(name string, a, b time.Duration) {
		s.row(name, span(float64(a)), span(float64(b)), fmt.Sprintf("%.1f", float64(b)/float64(a)), "")
	}
	plain("Lateness, all due at once: median", a.MedianLate, b.MedianLate)
	plain("Lateness, all due at once: 99th percentile", a.P99Late, b.P99Late)
	plain("Bare `time.AfterFunc` timers: median", r.BareTimers[0], r.BareTimers[1])
	overBare := func(i int) string {
		times := float64(r.Burst[i].MedianLate) / float64(r.BareTimers[i])
		return judged(fmt.Sprintf("%.2f", times), times <= lateOverBare)
	}
	s.row("Our median over theirs", overBare(0), overBare(1), "", atMost(lateOverBare))
}

func ratio(r realtime.Ratio) string {
	return fmt.Sprintf("%.3f (%.3f–%.3f)", r.Median, r.Low, r.High)
}

func judgedRatio(r realtime.Ratio, limit float64) string { return judged(ratio(r), r.Median <= limit) }

func atMost(limit float64) string { return fmt.Sprintf("at most %g", limit) }

// span prints nanoseconds to three figures.
func span(ns float64) string {
	for _, unit := range []string{"ns", "µs", "ms"} {
		if ns < 999.5 {
			return fmt.Sprintf("%.3g %s", ns, unit)
		}
		ns /= 1000
	}
	if ns >= 999.5 {
		return fmt.Sprintf("%.0f s", ns)
	}
	return fmt.Sprintf("%.3g s", ns)
}
