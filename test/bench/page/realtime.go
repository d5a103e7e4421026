package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
	row := func(name, target string, cell func(size int) string) { s.row(name, cell(0), cell(1), target) }
	s.columns("Renewers", fmt.Sprint(realtime.FleetSizes[0]), fmt.Sprint(realtime.FleetSizes[1]), "Target")
	row("Bytes each, at rest", atMost(bytesPerRenewer), func(i int) string {
		return judged(fmt.Sprintf("%.0f", r.Burst[i].BytesEach), r.Burst[i].BytesEach <= bytesPerRenewer)
	})
	row("Goroutines, at rest", "0", func(i int) string { return judged(fmt.Sprint(r.Burst[i].Goroutines), r.Burst[i].Goroutines == 0) })
	row(fmt.Sprintf("Lateness when due over %.0f s, 99th percentile", realtime.FleetSpread.Seconds()), "", func(i int) string {
		return span(float64(r.Spread[i].P99Late))
	})
	row("Lateness when all are due at once, median", "", func(i int) string { return span(float64(r.Burst[i].MedianLate)) })
	row("That over the lateness of bare `time.AfterFunc` timers", atMost(lateOverBare), func(i int) string {
		times := float64(r.Burst[i].MedianLate) / float64(r.BareTimers[i])
		return judged(fmt.Sprintf("%.2f", times), times <= lateOverBare)
	})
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
