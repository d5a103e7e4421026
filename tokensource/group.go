package tokensource

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// A Group keeps many credentials from one issuer fresh, one for each key:
// tenants, accounts or scopes. It is safe for concurrent use.
//
// At most [WithMaxFetches] fetches run at once, and those that a caller waits
// for go first. Time in the queue does not count towards the fetch timeout.
// Retries take at most half of the places, so keys that fail slow no other.
//
// When the issuer is down for everybody, the Group backs off as one. It takes
// that to be so when, with no success between, more than half of its members
// (and at least 4) have failed, or 100 that were healthy. It then probes at least
// once a minute, and every 5 seconds for callers who have no token, with untried
// keys first. Those callers get the Group's outage within their retry budget,
// perhaps with no attempt of their own. When the issuer is back, every member
// that is due renews.
//
// The Group warns of failures at most once a minute for all, and likewise of a
// grace and of a wind-down. It logs the rest at debug level.
//
// It drops a member whose token has expired and that nobody has used for 5
// minutes. With [WithGrace] it keeps the key, to know that the credential has worked.
type Group[K comparable, T any] struct {
	source    func(K) Source[T]
	settings  *settings
	scheduler *scheduler

	mu      sync.RWMutex
	members map[K]*groupEntry[T]
	worked  map[K]bool // the keys of dropped members that had earned a grace
}

// A groupEntry lets a member be made once, and outside the Group's lock.
type groupEntry[T any] struct {
	renewer atomic.Pointer[Renewer[T]] // nil until it is made
	making  sync.Mutex
	worked  bool // an earlier member for the key had earned a grace
}

// NewGroup returns a Group that calls source for the Source of each new
// member. It does no I/O. A member's Source must not call a member of the same
// Group, since it could wait for a place that it holds itself.
//
// source is called again for a key that was dropped, and a caller may still be
// using the old member. So keep what must not be lost or used twice, such as a
// rotating refresh token, outside the Source that it makes.
//
// opts apply to each member. A member's name ends in fmt.Sprint(key), so a key
// must hold no secret.
func NewGroup[K comparable, T any](source func(K) Source[T], opts ...Option) *Group[K, T] {
	s := newSettings(opts)
	s.warnings = &warningLimits{}
	return &Group[K, T]{source: source, settings: s, scheduler: newScheduler(s), members: map[K]*groupEntry[T]{}, worked: map[K]bool{}}
}

// Renewer returns the member for key, which is made at first use. It does no
// I/O, and is cheap enough to call for each request. The member belongs to the
// Group, so do not close it. After [Group.Close] it is a closed one.
func (g *Group[K, T]) Renewer(key K) *Renewer[T] {
	g.mu.RLock()
	entry := g.members[key]
	g.mu.RUnlock()
	if entry == nil {
		entry = g.add(key)
	}
	if r := entry.renewer.Load(); r != nil {
		return r
	}
	return g.makeMember(key, entry)
}

func (g *Group[K, T]) add(key K) *groupEntry[T] {
	g.mu.Lock()
	defer g.mu.Unlock()
	entry := g.members[key]
	if entry == nil {
		entry = &groupEntry[T]{worked: g.worked[key]}
		g.members[key] = entry
	}
	return entry
}

func (g *Group[K, T]) remove(key K, entry *groupEntry[T], worked bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.members[key] != entry {
		return
	}
	delete(g.members, key)
	if worked && g.settings.grace > 0 {
		g.worked[key] = true
	}
}

// makeMember fills entry, unless another caller has. If source panics, the next caller tries again.
func (g *Group[K, T]) makeMember(key K, entry *groupEntry[T]) *Renewer[T] {
	entry.making.Lock()
	defer entry.making.Unlock()
	if r := entry.renewer.Load(); r != nil {
		return r
	}
	src := g.source(key)
	name, suffix := credentialName(g.settings, src), fmt.Sprint(key)
	if suffix != "" && (g.settings.givenName != "" || !strings.HasSuffix(name, suffix)) {
		name += " " + suffix
	}
	r := &Renewer[T]{source: src.Token, machine: machine[T]{settings: g.settings, name: name, membership: inGroup, worked: entry.worked}}
	r.member = &groupMember{scheduler: g.scheduler, renewer: r, unlist: func() { g.remove(key, entry, r.machine.worked) }}
	r.step(func(now lifetime.Instant) { r.machine.callerCame(now) })
	entry.renewer.Store(r)
	return r
}

// Forget drops the member for key, if there is one, so that the next call of
// [Group.Renewer] makes a new one. A Renewer that a caller still has goes on
// working, as it does after the Group has dropped it, and Close still reaches it.
func (g *Group[K, T]) Forget(key K) {
	g.mu.Lock()
	entry := g.members[key]
	delete(g.members, key)
	delete(g.worked, key)
	g.mu.Unlock()
	if entry == nil {
		return
	}
	if r := entry.renewer.Load(); r != nil {
		r.step(r.machine.forgotten)
	}
}

// Close closes every member as [Renewer.Close] does. It may be called more than
// once, and always returns nil.
func (g *Group[K, T]) Close() error {
	var waits []func()
	for _, s := range g.scheduler.close() {
		waits = append(waits, s.renewer.beginClose())
	}
	for _, wait := range waits {
		wait()
	}
	g.settings.closeDelays.wait()
	return nil
}

// hearFromGroup brings the machine up to date before an input. Like tellGroup,
// it needs mu held.
func (r *Renewer[T]) hearFromGroup(now lifetime.Instant) {
	m := &r.machine
	if r.member.scheduler.closed.Load() {
		m.close(now)
	} else if m.fetch != nil && !m.fetch.running {
		m.groupOutage, m.fetch.issuerBackAt = r.member.groupOutage()
	}
}

// tellGroup passes on what the last input changed.
func (r *Renewer[T]) tellGroup(w work[T]) {
	m := &r.machine
	// A member that is being closed stays until its fetch ends, for Close to wait for.
	r.member.setActive(m.membership == inGroup && (!m.closed || m.fetch != nil))
	if m.fetch != nil && (w.startFetch || w.hurryFetch) {
		r.member.enqueue(m.fetch, w.startFetch, m.fetch.awaited)
	}
}
