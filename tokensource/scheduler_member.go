package tokensource

import "time"

// A groupMember is one member as its scheduler knows it. A Renewer with no Group has a nil one.
type groupMember struct {
	scheduler *scheduler
	renewer   interface {
		runFetch(*pendingFetch, *slot)
		tick()
		beginClose() (wait func())
	}

	// These need the member's lock.
	unlist func() // takes the member out of the Group's map
	active bool
	demand demand // as the scheduler was last told

	// The scheduler's lock covers the rest.
	lane   lane
	index  int           // in that lane's queue
	fetch  *pendingFetch // nil unless it is queued
	record keyRecord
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

// enqueue adds a new fetch to the queue, or moves one that is still there to
// the lane for d.
func (s *groupMember) enqueue(f *pendingFetch, isNew bool, d demand) {
	if !isNew && d == s.demand {
		return
	}
	s.demand = d

	g := s.scheduler
	g.mu.Lock()
	defer g.mu.Unlock()
	if !isNew && s.fetch == nil {
		return
	}
	g.dequeue(s)
	s.fetch, s.lane = f, laneFor(d, s.record)
	g.queues[s.lane].push(s)
	g.dispatch(time.Now())
	if s.fetch != nil && d >= demandCaller && g.breaker.outage != nil {
		go s.renewer.tick()
	}
}

// groupOutage returns the outage that keeps the member's fetch in the queue, or
// nil, and when the last one ended.
func (s *groupMember) groupOutage() (outage *failureStreak, backAt time.Time) {
	g := s.scheduler
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.fetch == nil {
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

// release gives back p. result is that of its fetch, or nil if that never ran.
func (s *groupMember) release(p *slot, result *outcome) {
	if s == nil {
		return
	}
	g := s.scheduler
	g.mu.Lock()
	defer g.mu.Unlock()
	now, wasDown := time.Now(), g.breaker.outage != nil
	if result != nil {
		g.learn(now, s, p, *result)
	}
	g.slots.release(p)
	g.dispatch(now)
	if !wasDown && g.breaker.outage != nil {
		g.wakeWaiters()
	}
}

// A keyRecord is how one key's fetches have fared.
type keyRecord struct {
	worked      bool   // one has succeeded
	failing     bool   // the last one failed
	timedOut    bool   // and took the whole fetch timeout to do so
	rateLimited uint8  // how many in a row the issuer has limited, up to one past maxRateLimited
	countedAt   uint64 // one more than breaker.successes when it was last counted in failedKeys
}

// maxRateLimited is how often in a row a key can be limited before the limit
// is taken to be its own, and not the Group's.
const maxRateLimited = 3

// limitedByPace reports whether the last failure was the fault of the Group's pace.
func (k keyRecord) limitedByPace() bool { return 0 < k.rateLimited && k.rateLimited <= maxRateLimited }

// add records a fetch that ended with f, or with a token if f is nil.
func (k *keyRecord) add(f *failure) {
	k.worked, k.failing, k.timedOut = k.worked || f == nil, f != nil, f != nil && f.timedOut
	if f != nil && f.rateLimited {
		k.rateLimited = min(k.rateLimited, maxRateLimited) + 1
	} else {
		k.rateLimited = 0
	}
}
