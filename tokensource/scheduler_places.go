package tokensource

import (
	"container/list"
	"time"
)

// A place is a running fetch's share of the Group's concurrency.
type place struct {
	lane        lane
	began       time.Time
	concurrency int           // the places that were held when it began, with its own
	inOutage    bool          // it began during one
	held        *list.Element // nil if it does not count against the pacer's limit
}

// A placeTable counts the running fetches. Most hold a place. One that hangs
// gives its place up and runs on, and then counts only against the ceiling.
type placeTable struct {
	holders list.List // of *place, oldest first
	held    laneCounts
	running laneCounts
}

type laneCounts [laneCount]int

func (c *laneCounts) in(lanes laneSet) (sum int) {
	for l := range lanes.all {
		sum += c[l]
	}
	return sum
}

func (t *placeTable) add(p *place, holds bool) {
	t.running[p.lane]++
	if holds {
		t.held[p.lane]++
		p.held = t.holders.PushBack(p)
	}
	p.concurrency = t.holders.Len()
}

// oldest returns the place that has been held the longest, or nil.
func (t *placeTable) oldest() *place {
	if e := t.holders.Front(); e != nil {
		return e.Value.(*place)
	}
	return nil
}

// vacate lets another fetch have p, while its own runs on.
func (t *placeTable) vacate(p *place) {
	if p.held != nil {
		t.holders.Remove(p.held)
		t.held[p.lane]--
		p.held = nil
	}
}

func (t *placeTable) release(p *place) {
	t.vacate(p)
	t.running[p.lane]--
}
