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
// It finds the pace that the issuer can bear. It starts at 16 fetches at once,
// widens up to 1,024 while callers wait and the issuer keeps up, and narrows when
// replies slow down or fail. Fetches that nobody waits for keep to 16, unless
// they would miss their expiry. When the issuer answers several keys with
// a 429 or [RetryAfter], the Group spaces its fetches out. [WithMaxFetches] fixes the
// number of fetches at once.
//
// Fetches that a caller waits for go first, but renewals always have a share, and
// retries make up at most half of the limit. Time in the queue counts towards
// neither the fetch timeout nor the retry budget.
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
// minutes, unless its Source has called [KeepSource]. It remembers which of those
// credentials have worked, for as many keys as it has had at once and at least 10,000.
type Group[K comparable, T any] struct {
	source    func(K) Source[T]
	settings  *settings
	scheduler *scheduler

	mu      sync.RWMutex
	members map[K]*groupEntry[T]
	dropped recentKeys[K]
}

// A groupEntry lets a member be made once, and outside the Group's lock.
type groupEntry[T any] struct {
	renewer atomic.Pointer[Renewer[T]] // nil until it is made
	making  sync.Mutex
	record  trackRecord // of an earlier member for the key
}

// NewGroup returns a Group that calls source for the Source of each new
// member. It does no I/O. source is called again for a key that was dropped, so
// a Source of your own that holds a rotating secret must call [KeepSource].
//
// opts apply to each member. A member's name ends in fmt.Sprint(key), so a key
// must hold no secret.
func NewGroup[K comparable, T any](source func(K) Source[T], opts ...Option) *Group[K, T] {
	s := newSettings(opts)
	s.warnings = &warningLimits{}
	return &Group[K, T]{source: source, settings: s, scheduler: newScheduler(s), members: map[K]*groupEntry[T]{}}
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
		entry = &groupEntry[T]{record: g.dropped.take(key)}
		g.members[key] = entry
	}
	return entry
}

func (g *Group[K, T]) remove(key K, entry *groupEntry[T], record trackRecord) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.members[key] != entry {
		return
	}
	if record.issued {
		g.dropped.add(key, record, len(g.members))
	}
	delete(g.members, key)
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
	r := &Renewer[T]{source: src.Token, machine: machine[T]{settings: g.settings, name: name, membership: inGroup, trackRecord: entry.record}}
	r.member = &groupMember{scheduler: g.scheduler, renewer: r, unlist: func() { g.remove(key, entry, r.machine.trackRecord) }}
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
	g.dropped.take(key)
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
	} else if m.queued() {
		m.groupOutage, m.fetch.issuerBackAt = r.member.groupOutage()
	}
}

// tellGroup passes on what the last input changed.
func (r *Renewer[T]) tellGroup(now lifetime.Instant, w work[T]) {
	m := &r.machine
	// A member that is being closed stays until its fetch ends, for Close to wait for.
	r.member.setActive(m.membership == inGroup && (!m.closed || m.fetch != nil))
	if m.queued() {
		r.member.enqueue(m.fetch, w.startFetch, m.demand(now))
	}
}
