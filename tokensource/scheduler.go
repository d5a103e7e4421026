package tokensource

import (
	"container/list"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A scheduler decides when the queued fetches of a Group's members run.
//
// A member calls it with its own lock held, so it calls members only on new
// goroutines.
type scheduler struct {
	maxFetches int
	closed     atomic.Bool // stored under mu

	mu      sync.Mutex
	active  map[*groupMember]struct{}
	queues  [priorities]list.List // of *groupMember
	running int
	retries map[*pendingFetch]struct{} // those of the running fetches whose last one failed
	breaker breaker
	probed  priority    // of the last probe
	timer   *time.Timer // for the next probe
}

// A priority is a queue. Each is served before the next.
type priority uint8

const (
	awaitedFirstTry priority = iota
	awaitedRetry
	backgroundFirstTry
	backgroundRetry
	priorities
)

func (p priority) retry() bool   { return p == awaitedRetry || p == backgroundRetry }
func (p priority) awaited() bool { return p <= awaitedRetry }

// background returns the like of p for a fetch that no caller waits for.
func (p priority) background() priority {
	if p.retry() {
		return backgroundRetry
	}
	return backgroundFirstTry
}

// A groupMember is one member's place in a scheduler. A Renewer with no Group has a nil one.
type groupMember struct {
	scheduler *scheduler
	renewer   interface {
		runFetch(*pendingFetch)
		tick()
		beginClose() (wait func())
	}

	// These need the member's lock.
	unlist func() // takes the member out of the Group's map
	active bool

	// The scheduler's lock covers the rest.
	priority priority
	fetch    *pendingFetch // the queued one, to be passed back and not read
	queued   *list.Element
	record   failureRecord
}

func newScheduler(s *settings) *scheduler {
	return &scheduler{
		maxFetches: s.maxFetches,
		active:     map[*groupMember]struct{}{},
		retries:    map[*pendingFetch]struct{}{},
		breaker:    breaker{maxFetches: s.maxFetches, jitter: s.backoffJitter},
		probed:     backgroundRetry,
	}
}

// setActive says whether the member has anything that Close must reach.
func (s *groupMember) setActive(active bool) {
	if !active {
		s.unlist()
	}
	if s.active == active {
		return
	}
	s.active = active

	g := s.scheduler
	g.mu.Lock()
	defer g.mu.Unlock()
	if !active {
		delete(g.active, s)
		g.dequeue(s)
		return
	}
	g.active[s] = struct{}{}
	if g.closed.Load() {
		go s.renewer.tick() // Close has just missed it
	}
}

// enqueue adds a new fetch to the queue, or moves one that is still there.
func (s *groupMember) enqueue(f *pendingFetch, isNew, awaited bool) {
	g := s.scheduler
	g.mu.Lock()
	defer g.mu.Unlock()
	if !isNew && s.queued == nil {
		return
	}
	g.dequeue(s)
	s.fetch, s.priority = f, backgroundFirstTry
	if awaited {
		s.priority = awaitedFirstTry
	}
	if s.record.failing {
		s.priority++
	}
	s.queued = g.queues[s.priority].PushBack(s)
	g.dispatch()
	if s.queued != nil && awaited && g.breaker.outage != nil {
		go s.renewer.tick()
	}
}

func (g *scheduler) dequeue(s *groupMember) {
	if s.queued != nil {
		g.queues[s.priority].Remove(s.queued)
		s.queued, s.fetch = nil, nil
	}
}

// groupOutage returns the outage that keeps the member's fetch in the queue, or
// nil, and when the last one ended.
func (s *groupMember) groupOutage() (outage *failureStreak, backAt time.Time) {
	g := s.scheduler
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.queued == nil {
		return nil, g.breaker.backAt
	}
	return g.breaker.outage, g.breaker.backAt
}

// reachedIssuer reports whether any member's fetch has ever succeeded.
func (s *groupMember) reachedIssuer() bool {
	if s == nil {
		return false
	}
	s.scheduler.mu.Lock()
	defer s.scheduler.mu.Unlock()
	return s.scheduler.breaker.successes > 0
}

// release frees the place of f. If it ran, failure is its outcome.
func (s *groupMember) release(f *pendingFetch, failure *failure, ran bool) {
	if s == nil {
		return
	}
	g := s.scheduler
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running--
	delete(g.retries, f)
	wasDown := g.breaker.outage != nil
	if ran {
		g.breaker.record(&s.record, failure, len(g.active), time.Now())
	}
	g.dispatch()
	if !wasDown && g.breaker.outage != nil {
		g.wakeWaiters()
	}
}

// wakeWaiters has the members that callers wait for learn of the outage.
func (g *scheduler) wakeWaiters() {
	var members []*groupMember
	for _, p := range []priority{awaitedFirstTry, awaitedRetry} {
		for e := g.queues[p].Front(); e != nil; e = e.Next() {
			members = append(members, e.Value.(*groupMember))
		}
	}
	go func() {
		for _, s := range members {
			s.renewer.tick()
		}
	}()
}

// dispatch starts as many queued fetches as may run now.
func (g *scheduler) dispatch() {
	for g.running < g.maxFetches && !g.closed.Load() {
		s := g.nextInLine()
		if s == nil {
			if s = g.nextProbe(); s == nil {
				return
			}
		}
		f := s.fetch
		g.running++
		if s.priority.retry() {
			g.retries[f] = struct{}{}
		}
		g.dequeue(s)
		go s.renewer.runFetch(f)
	}
}

// nextInLine returns the first fetch that neither the breaker nor the limit on
// retries holds back.
func (g *scheduler) nextInLine() *groupMember {
	for p := range priorities {
		if e := g.queues[p].Front(); e != nil && g.hasRoomFor(p) && g.breaker.admits(p.retry()) {
			return e.Value.(*groupMember)
		}
	}
	return nil
}

// Keys that hang would otherwise come to hold every place.
func (g *scheduler) hasRoomFor(p priority) bool {
	return !p.retry() || len(g.retries) < max(1, g.maxFetches/2)
}

// nextProbe returns a fetch with which to test the issuer, if it is time for one.
func (g *scheduler) nextProbe() *groupMember {
	if g.breaker.outage == nil {
		return nil
	}
	for _, p := range []priority{awaitedFirstTry, backgroundFirstTry, awaitedRetry, backgroundRetry} {
		if g.queues[p].Len() == 0 || !g.hasRoomFor(p) {
			continue
		}
		awaited := p.awaited() || g.queues[awaitedRetry].Len() > 0
		if wait := time.Until(g.breaker.nextProbe(p.retry(), awaited)); wait > 0 {
			g.dispatchAfter(wait)
			return nil
		}
		// A key that has callers may be failing for reasons of its own, so the others take turns with it.
		if g.probed.awaited() && g.queues[p.background()].Len() > 0 {
			p = p.background()
		}
		g.probed = p
		g.breaker.probed(time.Now(), p.retry())
		if p.retry() {
			return g.queues[p].Front().Value.(*groupMember)
		}
		// The keys that failed may be a run of bad ones, so look at the far end.
		return g.queues[p].Back().Value.(*groupMember)
	}
	return nil
}

func (g *scheduler) dispatchAfter(wait time.Duration) {
	if g.timer != nil {
		g.timer.Reset(wait)
		return
	}
	g.timer = time.AfterFunc(wait, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.dispatch()
	})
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
