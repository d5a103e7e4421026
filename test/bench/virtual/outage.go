package virtual

import (
	"context"
	"testing"
	"time"

	"github.com/credfresh/credfresh/test/bench/cloud"
	"github.com/credfresh/credfresh/test/bench/library"
)

// LongestOutage is the last of the outage lengths, in minutes.
const LongestOutage = 30

// Outages holds, for each length in minutes, the percentage of start times at
// which an outage costs a request.
type Outages [LongestOutage + 1]float64

// SweepOutages tries every length of outage at every start time.
//
// A healthy library repeats itself from one renewal to the next, so the starts
// are each minute of one such cycle. They are counted back from the renewal,
// which makes sure that the worst start is among them.
func SweepOutages(t *testing.T, lib library.Library) (shares Outages) {
	cycle := renewalCycle(t, lib)
	for minutes := 1; minutes <= LongestOutage; minutes++ {
		starts, costly := 0, 0
		for from := cycle; from > 0; from -= time.Minute {
			starts++
			if costsARequest(t, lib, from, from+time.Duration(minutes)*time.Minute) {
				costly++
			}
		}
		shares[minutes] = 100 * float64(costly) / float64(starts)
	}
	return shares
}

// Survived returns the longest outage, in minutes, up to which no start costs a request.
func (o Outages) Survived() int {
	minutes := 0
	for minutes < LongestOutage && o[minutes+1] == 0 {
		minutes++
	}
	return minutes
}

// renewalCycle returns the time from lib's first token to its second.
func renewalCycle(t *testing.T, lib library.Library) (cycle time.Duration) {
	try(t, lib, cloud.Script{}, func(ctx context.Context, tr trial) {
		tr.pollUntil(ctx, 2*time.Hour)
		calls := tr.IssuerCalls()
		cycle = calls[1] - calls[0]
	})
	return cycle
}

func costsARequest(t *testing.T, lib library.Library, from, to time.Duration) (costly bool) {
	try(t, lib, cloud.Script{DownFrom: from, DownTo: to}, func(ctx context.Context, tr trial) {
		costly = tr.poll(ctx, func(seen tally) bool { return seen.failed > 0 || tr.Recovered() || tr.Age() >= jobLength }).failed > 0
	})
	return costly
}
