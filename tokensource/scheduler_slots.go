package tokensource

import (
	"container/list"
	"time"
)

// A slot is a running fetch's share of the Group's concurrency.
type slot struct {
	lane        lane
	began       time.Time
	concurrency int           // the slots that were held when it began, with its own
	inOutage    bool          // it began during one
	held        *list.Element // nil if it does not count against the pacer's limit
}

// A slotTable counts the running fetches. Most hold a slot. One that hangs
// gives its slot up and runs on, and then counts only against the ceiling.
type slotTable struct {
	holders list.List // of *slot, oldest first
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

func (t *slotTable) add(p *slot, holds bool) {
	t.running[p.lane]++
	if holds {
		t.held[p.lane]++
		p.held = t.holders.PushBack(p)
	}
	p.concurrency = t.holders.Len()
}

// oldest returns the slot that has been held the longest, or nil.
func (t *slotTable) oldest() *slot {
	if e := t.holders.Front(); e != nil {
		return e.Value.(*slot)
	}
	return nil
}

// vacate lets another fetch have p, while its own runs on.
func (t *slotTable) vacate(p *slot) {
	if p.held != nil {
		t.holders.Remove(p.held)
		t.held[p.lane]--
		p.held = nil
	}
}

func (t *slotTable) release(p *slot) {
	t.vacate(p)
	t.running[p.lane]--
}
