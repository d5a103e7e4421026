package realtime

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

// A Fleet is the cost of many Renewers in one process.
type Fleet struct {
	BytesEach  float64 // of heap and stack, at rest with a token
	Goroutines int     // that all of them keep, at rest

	// How long after it was due a Source was called.
	MedianLate, P99Late time.Duration
}

// RunFleet measures size Renewers whose renewals fall due evenly over spread,
// or all at one instant if that is zero.
func RunFleet(size int, spread time.Duration) (Fleet, error) {
	for lead := leadFor(size); ; lead *= 2 {
		if fleet, err := runFleet(size, lead, spread); !errors.Is(err, errNotReady) {
			return fleet, err
		}
	}
}

var errNotReady = errors.New("renewals fell due before the fleet was at rest")

// A member is a Source that asks to be renewed at due, and notes how late it was.
type member struct {
	due     time.Time
	late    time.Duration
	fetches int
	renewed *sync.WaitGroup
}

func (m *member) Token(context.Context) (tokensource.Token[string], error) {
	now := time.Now()
	if m.fetches++; m.fetches == 1 {
		return tokensource.Token[string]{Value: "first", Expiry: now.Add(time.Hour), RenewAt: m.due}, nil
	}
	m.late = now.Sub(m.due)
	m.renewed.Done()
	return tokensource.Token[string]{Value: "second", Expiry: now.Add(time.Hour)}, nil
}

func runFleet(size int, lead, spread time.Duration) (fleet Fleet, err error) {
	var renewed sync.WaitGroup
	renewed.Add(size)
	members, renewers := make([]member, size), make([]*tokensource.Renewer[string], 0, size)
	defer func() {
		for _, r := range renewers {
			err = errors.Join(err, r.Close())
		}
	}()

	bytes, goroutines := atRest()
	// A Renewer takes no hint that is less than a second away.
	ready := time.Now().Add(lead)
	firstDue := ready.Add(time.Second)
	for i := range members {
		members[i] = member{due: firstDue.Add(spread * time.Duration(i) / time.Duration(size)), renewed: &renewed}
		renewers = append(renewers, tokensource.New(&members[i]))
		if _, err := renewers[i].Token(context.Background()); err != nil {
			return fleet, err
		}
	}
	built := time.Now()
	bytesAfter, goroutinesAfter := atRest()
	if built.After(ready) || time.Now().After(firstDue) {
		return fleet, errNotReady
	}
	fleet.BytesEach, fleet.Goroutines = (bytesAfter-bytes)/float64(size), goroutinesAfter-goroutines

	renewed.Wait()
	late := make([]time.Duration, size)
	for i := range members {
		late[i] = members[i].late
	}
	fleet.MedianLate, fleet.P99Late = median(late), quantile(late, 0.99)
	return fleet, nil
}

// atRest lets goroutines that are ending end, and returns what is left.
func atRest() (bytes float64, goroutines int) {
	time.Sleep(50 * time.Millisecond)
	runtime.GC()
	runtime.GC() // stopped timers and pooled objects outlive one collection
	stats := memory()
	return float64(stats.HeapAlloc + stats.StackInuse), runtime.NumGoroutine()
}

// Fleets measures a small and a large fleet in turn, for some rounds, and
// returns the median of each figure but Goroutines, which is the most seen.
func Fleets(rounds int, sizes [2]int, spread time.Duration) (fleets [2]Fleet, err error) {
	var bytes [2][]float64
	var medians, p99s [2][]time.Duration
	for range rounds {
		for i, size := range sizes {
			f, err := RunFleet(size, spread)
			if err != nil {
				return fleets, err
			}
			bytes[i], medians[i], p99s[i] = append(bytes[i], f.BytesEach), append(medians[i], f.MedianLate), append(p99s[i], f.P99Late)
			fleets[i] = Fleet{median(bytes[i]), max(fleets[i].Goroutines, f.Goroutines), median(medians[i]), median(p99s[i])}
		}
	}
	return fleets, nil
}

// BareTimers returns the median lateness of timers that all fire at one instant
// and do nothing else, which is the runtime's share of a fleet's lateness.
func BareTimers(rounds int, sizes [2]int) [2]time.Duration {
	var medians [2][]time.Duration
	for range rounds {
		for i, size := range sizes {
			var fired sync.WaitGroup
			fired.Add(size)
			late, due := make([]time.Duration, size), time.Now().Add(leadFor(size))
			for j := range late {
				time.AfterFunc(time.Until(due), func() {
					late[j] = time.Since(due)
					fired.Done()
				})
			}
			atRest()
			fired.Wait()
			medians[i] = append(medians[i], median(late))
		}
	}
	return [2]time.Duration{median(medians[0]), median(medians[1])}
}

// leadFor returns a generous time for building a fleet.
func leadFor(size int) time.Duration {
	return 200*time.Millisecond + time.Duration(size)*20*time.Microsecond
}
