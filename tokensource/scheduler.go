package tokensource

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A scheduler decides when the queued fetches of a Group's members run. The
// pacer says how many may, the breaker whether the issuer is down, and the lanes
// whose turn it is.
//
// A member calls it with its own lock held, so it calls members only on new
// goroutines.
type scheduler struct {
	closed atomic.Bool // stored under mu

	mu      sync.Mutex
	active  map[*groupMember]struct{}
	queues  [laneCount]queue
	slots   slotTable
	pacer   pacer
	breaker breaker

	starts      uint
	startedAt   time.Time    // of the last one
	overtakenAt time.Time    // when the latest fetch began that brought a new token in good time
	waryUntil   time.Time    // a fetch has hung, so more may
	lastLimited *groupMember // the last that the issuer limited
	probed      lane         // of the last probe in an outage

	timer  *time.Timer
	wakeAt time.Time // when to dispatch again; zero if only an input can change anything
}

// waryTime is how long after a fetch has hung the Group expects others to.
const waryTime = 15 * time.Minute

func newScheduler(s *settings) *scheduler {
	p := newPacer(s.maxFetches)
	return &scheduler{
		active:  map[*groupMember]struct{}{},
		pacer:   p,
		breaker: breaker{slots: p.concurrency.least, jitter: s.backoffJitter},
		probed:  laneAbandoned,
	}
}

func (g *scheduler) dequeue(s *groupMember) {
	if s.fetch != nil {
		g.queues[s.lane].remove(s)
		s.fetch = nil
	}
}

// occupied returns the lanes that have a fetch in the queue.
func (g *scheduler) occupied() (lanes laneSet) {
	for l := range laneCount {
		if len(g.queues[l].members) > 0 {
			lanes |= 1 << l
		}
	}
	return lanes
}

// An outcome is how a call to a member's Source ended.
type outcome struct {
	failure *failure // nil if there is a token
	cached  bool     // the token came from a store, and not from the issuer
}

// learn tells the pacer and the breaker how s's fetch in p ended.
func (g *scheduler) learn(now time.Time, s *groupMember, p *slot, o outcome) {
	f, before, wasDown := o.failure, s.record, g.breaker.outage != nil
	s.record.add(f)
	if f == nil && !o.cached && now.Sub(p.began) <= g.pacer.concurrency.stallTimeout() {
		g.overtakenAt = later(g.overtakenAt, p.began)
	}
	if s.record.timedOut {
		g.waryUntil = now.Add(waryTime)
		if g.overtaken(p) {
			return // the issuer answered others meanwhile, so this is about one key
		}
	}

	r := reply{kind: replyAnswered, began: p.began, concurrency: p.concurrency}
	queued := g.occupied()
	news := true // and not more of the same from one key
	switch {
	case f == nil || !f.mayBeOutage():
	case f.rateLimited:
		r.kind, r.pause = replyRateLimited, f.pause
		// While others queue, their answers soon outweigh one key's own limit.
		news, g.lastLimited = s.record.limitedByPace() && (s != g.lastLimited || queued != 0), s
	default:
		r.kind, news = replyFailed, !before.failing
	}
	if news {
		g.pacer.replied(now, r, load{held: g.slots.holders.Len(), queued: queued != 0, pressed: queued&pressingLanes != 0})
	}

	g.breaker.record(&s.record, before, f, len(g.active), now)
	if wasDown && g.breaker.outage == nil {
		g.pacer.concurrency.outageEnded(now)
	}
}

func (g *scheduler) overtaken(p *slot) bool { return !p.began.After(g.overtakenAt) }

// wakeWaiters has the members that callers wait for learn of the outage.
func (g *scheduler) wakeWaiters() {
	var members []*groupMember
	for l := range awaitedLanes.all {
		members = append(members, g.queues[l].members...)
	}
	go func() {
		for _, s := range members {
			s.renewer.tick()
		}
	}()
}

// dispatch starts as many queued fetches as may run now, and sets the timer for the next.
func (g *scheduler) dispatch(now time.Time) {
	if g.closed.Load() {
		return
	}
	timerAt := g.wakeAt
	for g.wakeAt = (time.Time{}); g.occupied() != 0 && g.startNext(now); {
		g.wakeAt = time.Time{}
	}
	switch {
	case g.wakeAt.Equal(timerAt):
	case g.wakeAt.IsZero():
		g.timer.Stop()
	case g.timer == nil:
		g.timer = time.AfterFunc(g.wakeAt.Sub(now), g.tick)
	default:
		g.timer.Reset(g.wakeAt.Sub(now))
	}
}

func (g *scheduler) tick() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.wakeAt = time.Time{}
	g.dispatch(time.Now())
}

// reached reports whether it is at yet. If not, dispatch runs again by then.
func (g *scheduler) reached(at, now time.Time) bool {
	if now.Before(at) && (g.wakeAt.IsZero() || at.Before(g.wakeAt)) {
		g.wakeAt = at
	}
	return !now.Before(at)
}

// startNext starts one fetch, if any may run now.
func (g *scheduler) startNext(now time.Time) (started bool) {
	if g.occupied().has(laneNested) {
		return g.start(now, g.queues[laneNested].pick(), false)
	}
	if !g.reached(g.pacer.rate.nextStart(), now) {
		return false
	}
	g.vacateStalled(now)
	candidates := g.occupied() & g.belowCeiling(now)
	withRoom := candidates & g.withRoom(now)
	return g.start(now, g.nextInLine(withRoom&g.breaker.admitted()), true) ||
		g.start(now, g.nextProbe(now, withRoom), true) ||
		g.start(now, g.nextExtra(now, candidates), false)
}

// start runs the fetch of s, unless s is nil.
func (g *scheduler) start(now time.Time, s *groupMember, holdsSlot bool) (started bool) {
	if s == nil {
		return false
	}
	f, p := s.fetch, &slot{lane: s.lane, began: now, inOutage: g.breaker.outage != nil}
	g.dequeue(s)
	g.slots.add(p, holdsSlot)
	g.pacer.rate.started(now)
	g.starts, g.startedAt = g.starts+1, now
	go s.renewer.runFetch(f, p)
	return true
}

// vacateStalled takes the slots of fetches that hang while later ones succeed.
func (g *scheduler) vacateStalled(now time.Time) {
	limit := &g.pacer.concurrency
	if !limit.adaptive() {
		return
	}
	stallTimeout, pressed := limit.stallTimeout(), g.occupied()&pressingLanes != 0
	if !pressed {
		stallTimeout *= 10
	}
	for p := g.slots.oldest(); p != nil && g.overtaken(p) && g.reached(p.began.Add(stallTimeout), now); p = g.slots.oldest() {
		g.slots.vacate(p)
		g.waryUntil = now.Add(waryTime)
		if pressed {
			limit.stalled(now)
		}
	}
}

// belowCeiling returns the lanes that the hard limit on running fetches leaves
// open. Where fetches hang, a quarter of it is kept for keys that work.
func (g *scheduler) belowCeiling(now time.Time) laneSet {
	ceiling, running := g.pacer.concurrency.most, &g.slots.running
	switch {
	case running.in(allLanes&^(1<<laneNested)) >= ceiling:
		return 0
	case now.Before(g.waryUntil) && running.in(allLanes&^provenLanes) >= max(1, ceiling*3/4):
		return provenLanes
	default:
		return allLanes
	}
}

// withRoom returns the lanes in which a fetch can have a slot.
func (g *scheduler) withRoom(now time.Time) laneSet {
	limit, held := &g.pacer.concurrency, &g.slots.held
	if held.in(allLanes) >= limit.slots() {
		return 0
	}
	lanes, doubtful := allLanes, retryLanes
	if held.in(backgroundLanes) >= limit.least {
		lanes &^= backgroundLanes
	}
	if now.Before(g.waryUntil) {
		doubtful |= 1 << laneAbandoned
	}
	if held.in(doubtful) >= max(1, limit.slots()/2) {
		lanes &^= doubtful
	}
	return lanes
}

// turns says which lanes go first at each start, so that none starves behind a
// busier one. Only abandoned fetches have no turn.
var turns = [...]laneSet{
	1: renewalLanes, 5: renewalLanes, 9: renewalLanes, 13: renewalLanes,
	3: 1 << laneAwaitedNew, 11: 1 << laneAwaitedRetry, 7: 1 << laneRenewalRetry, 15: 1 << laneAwaitedHung,
}

// nextInLine returns the fetch whose turn it is among the open lanes, or nil.
func (g *scheduler) nextInLine(open laneSet) *groupMember {
	// Turns alone would leave renewals few slots beside keys that keep theirs for long.
	var owed laneSet
	if held := &g.slots.held; held.in(renewalLanes) < (held.in(allLanes)+1)/4 {
		owed = renewalLanes
	}
	for _, lanes := range []laneSet{owed, turns[g.starts%uint(len(turns))], allLanes} {
		for l := range (open & lanes).all {
			return g.queues[l].pick()
		}
	}
	return nil
}

// nextProbe returns a fetch with which to test an issuer that is down, if it is time for one.
func (g *scheduler) nextProbe(now time.Time, open laneSet) *groupMember {
	if g.breaker.outage == nil {
		return nil
	}
	lanes, retry := open&untriedLanes, false
	if lanes == 0 {
		lanes, retry = open, true
	}
	// A key that has callers may be failing for reasons of its own, so the others take turns with it.
	if others := lanes &^ awaitedLanes; others != 0 && awaitedLanes.has(g.probed) {
		lanes = others
	}
	for l := range lanes.all {
		if !g.reached(g.breaker.nextProbe(retry, g.occupied()&tokenlessLanes != 0), now) {
			break
		}
		g.probed = l
		g.breaker.probed(now, retry)
		return g.queues[l].pickProbe()
	}
	return nil
}

// nextExtra returns a fetch to run with no slot, if one is pressing and nothing
// has moved for a while. Its success shows that the others hang for reasons of
// their own.
func (g *scheduler) nextExtra(now time.Time, candidates laneSet) *groupMember {
	if limit := &g.pacer.concurrency; limit.adaptive() && g.breaker.outage == nil {
		for l := range (candidates & pressingLanes).all {
			if g.reached(g.startedAt.Add(limit.stallTimeout()), now) {
				return g.queues[l].pickProbe()
			}
		}
	}
	return nil
}

// close stops all dispatching and returns the members that have anything to close.
func (g *scheduler) close() []*groupMember {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed.Store(true)
	if g.timer != nil {
		g.timer.Stop()
	}
	return slices.Collect(maps.Keys(g.active))
}
