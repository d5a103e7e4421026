package tokensource

import "math/rand/v2"

// A lane is one of a Group's queues. Each is served before the next, but for
// the turns that [scheduler.nextInLine] gives to the later ones.
type lane uint8

const (
	laneNested        lane = iota // another member's fetch waits for it, and lends it its slot
	laneAwaitedKnown              // a caller waits, and the key has worked or has had its turn
	laneAwaitedNew                // a caller waits for the key's first fetch
	laneUrgentRenewal             // the token is about to run out
	laneAwaitedRetry              // the last fetch failed, and a caller waits or soon will
	laneAwaitedHung               // likewise, but it timed out
	laneRenewal
	laneRenewalRetry
	laneAbandoned // its callers have left, and it has no token in use
	laneCount
)

// A laneSet has a bit for each lane.
type laneSet uint16

const (
	allLanes        laneSet = 1<<laneCount - 1
	retryLanes      laneSet = 1<<laneAwaitedRetry | 1<<laneAwaitedHung | 1<<laneRenewalRetry
	backgroundLanes laneSet = 1<<laneRenewal | 1<<laneRenewalRetry | 1<<laneAbandoned
	pressingLanes           = allLanes &^ backgroundLanes
	awaitedLanes            = pressingLanes &^ (1 << laneUrgentRenewal)
	tokenlessLanes          = awaitedLanes | 1<<laneAbandoned
	renewalLanes    laneSet = 1<<laneUrgentRenewal | 1<<laneRenewal
	provenLanes             = renewalLanes | 1<<laneAwaitedKnown
	untriedLanes            = provenLanes | 1<<laneAwaitedNew
)

func (s laneSet) has(l lane) bool { return s&(1<<l) != 0 }

// all yields the lanes of s, in order.
func (s laneSet) all(yield func(lane) bool) {
	for l := range laneCount {
		if s.has(l) && !yield(l) {
			return
		}
	}
}

// laneFor sorts a fetch by who needs it and by how its key has fared.
func laneFor(d demand, key keyRecord) lane {
	failing := key.failing && !key.limitedByPace()
	switch {
	case d == demandNested:
		return laneNested
	case d == demandNone:
		return laneAbandoned
	case d == demandRenewal && failing:
		return laneRenewalRetry
	case d == demandRenewal:
		return laneRenewal
	case failing && key.timedOut:
		return laneAwaitedHung
	case failing:
		return laneAwaitedRetry
	case d == demandUrgent:
		return laneUrgentRenewal
	case key.worked, key.limitedByPace():
		return laneAwaitedKnown
	default:
		return laneAwaitedNew
	}
}

// A queue holds the members in one lane, and serves them in random order.
//
// First come, first served fails twice over. Past its capacity it reaches each
// caller just as that one's deadline passes, and so serves nobody. And a run of
// keys that hang or fail takes every slot, and looks like an outage.
type queue struct {
	members []*groupMember
	newest  *groupMember // nil once it has left
}

func (q *queue) push(s *groupMember) {
	s.index, q.members, q.newest = len(q.members), append(q.members, s), s
}

func (q *queue) remove(s *groupMember) {
	last := len(q.members) - 1
	q.members[s.index] = q.members[last]
	q.members[s.index].index = s.index
	q.members[last] = nil
	if q.members = q.members[:last]; last == 0 && cap(q.members) > maxSlots {
		q.members = nil
	}
	if q.newest == s {
		q.newest = nil
	}
}

func (q *queue) pick() *groupMember { return q.members[rand.IntN(len(q.members))] }

// pickProbe prefers a newcomer, which has least in common with the keys that are stuck.
func (q *queue) pickProbe() *groupMember {
	if q.newest != nil {
		return q.newest
	}
	return q.pick()
}
