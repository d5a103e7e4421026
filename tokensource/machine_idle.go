package tokensource

import (
	"slices"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// dropIfIdle has a Group let go of a member whose token has expired, once
// nobody has used it for so long that its failures would be forgotten anyway.
func (m *machine[T]) dropIfIdle(now lifetime.Instant) {
	if m.membership != inGroup || m.closed || m.irreplaceable {
		return
	}
	idleAt := later(m.usedAt, m.pausedUntil()).Add(forgetAfter)
	if m.token != nil {
		idleAt = later(idleAt, now.Mono().Add(now.Until(m.token.plan.End)))
	}
	switch {
	case now.Mono().Before(idleAt):
		m.wakeBy(idleAt, now)
	case m.busy():
		m.wakeBy(now.Mono().Add(forgetAfter), now)
	default:
		m.drop(now)
	}
}

func (m *machine[T]) busy() bool {
	return m.watchers > 0 || m.fetch != nil && m.fetch.running ||
		slices.ContainsFunc(m.waiters, func(w *waiter[T]) bool { return w.state != done })
}

// drop leaves no timer, no queued fetch and no token that a caller could take
// unseen, so the Group needs no hold on the Renewer until its next use.
func (m *machine[T]) drop(now lifetime.Instant) {
	m.creditFullLifetime(now)
	m.membership, m.used, m.wakeAt = dropped, false, time.Time{}
	m.fetch, m.groupOutage = nil, nil
	m.emit(now, Event{Kind: EventDropped}, false)
}
