// Package realtime measures what credfresh costs in real time, as ratios
// within one run.
package realtime

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"time"
)

// How long a contender runs in one round.
const (
	// shortTurn is less than the system's time slice, so that most turns are
	// not interrupted and a whole round sees the machine in one state.
	shortTurn = 300 * time.Microsecond
	// longTurn is enough to hide the cost of starting goroutines.
	longTurn = 4 * time.Millisecond
)

const (
	allocSample         = 1000 // the operations over which allocations are counted
	roundsPerCollection = 20
)

// A contender does its operation n times. Each has a loop of its own, since
// calling a closure would be a large part of the quickest operations.
type contender struct {
	name string
	run  func(n int) error
}

// A Timing is one contender's record in a race.
type Timing struct {
	Name   string
	Allocs float64   // per operation
	rounds []float64 // nanoseconds per operation
}

// Nanoseconds returns the median time of one operation.
func (t Timing) Nanoseconds() float64 { return median(t.rounds) }

// A Ratio is a median and its 95% confidence interval.
type Ratio struct{ Median, Low, High float64 }

// Over returns the ratio of t's time to base's, taken round by round.
func (t Timing) Over(base Timing) Ratio {
	ratios := make([]float64, len(t.rounds))
	for i := range ratios {
		ratios[i] = t.rounds[i] / base.rounds[i]
	}
	// The number of rounds below the true median is binomial.
	spread := 0.98 / math.Sqrt(float64(len(ratios)))
	return Ratio{median(ratios), quantile(ratios, 0.5-spread), quantile(ratios, 0.5+spread)}
}

// race times each contender once a round, in a new order each round, for as
// many rounds as would fill length on a quiet machine.
func race(length, turn time.Duration, contenders ...contender) ([]Timing, error) {
	timings, sizes := make([]Timing, len(contenders)), make([]int, len(contenders))
	for i, c := range contenders {
		n, err := c.turnSize(turn)
		if err != nil {
			return nil, err
		}
		before := memory().Mallocs
		if _, err := c.time(allocSample); err != nil {
			return nil, err
		}
		sizes[i], timings[i] = n, Timing{Name: c.name, Allocs: float64(memory().Mallocs-before) / allocSample}
	}

	// A collection slows whichever turns it overlaps, whoever made the garbage,
	// so it runs only between rounds.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for round := range max(int(length/turn)/len(contenders), 1) {
		if round%roundsPerCollection == 0 {
			runtime.GC()
		}
		for _, i := range rand.Perm(len(contenders)) {
			each, err := contenders[i].time(sizes[i])
			if err != nil {
				return nil, err
			}
			timings[i].rounds = append(timings[i].rounds, each)
		}
	}
	return timings, nil
}

// turnSize warms c up and returns how many of its operations fill a turn.
func (c contender) turnSize(turn time.Duration) (int, error) {
	n := 1
	for quickest, tries := math.Inf(1), 0; tries < 30; tries++ {
		each, err := c.time(n)
		if err != nil {
			return 0, err
		}
		quickest = min(quickest, max(each, 1))
		n = int(math.Ceil(float64(turn) / quickest))
	}
	return n, nil
}

// time returns the nanoseconds that each of n operations took.
func (c contender) time(n int) (float64, error) {
	began := time.Now()
	if err := c.runAtAnyDepth(n); err != nil {
		return 0, fmt.Errorf("%s: %w", c.name, err)
	}
	return float64(time.Since(began)) / float64(n), nil
}

// runAtAnyDepth runs c at a random place on the stack. A few depths slow a
// quick call by a quarter, and at a fixed depth one contender could have that
// luck in every round.
func (c contender) runAtAnyDepth(n int) error {
	const framesInAPage = 128 // at least
	return c.runAt(rand.N(framesInAPage), n)
}

func (c contender) runAt(depth, n int) error {
	if depth == 0 {
		return c.run(n)
	}
	return c.runAt(depth-1, n)
}

func memory() (stats runtime.MemStats) {
	runtime.ReadMemStats(&stats)
	return stats
}

func median[T ~int64 | ~float64](values []T) T { return quantile(values, 0.5) }

func quantile[T ~int64 | ~float64](values []T, q float64) T {
	return slices.Sorted(slices.Values(values))[min(max(int(q*float64(len(values))), 0), len(values)-1)]
}
