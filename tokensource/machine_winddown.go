package tokensource

import (
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// stopTime returns when w's job must stop, and whether it is at risk of that:
// renewal is failing or overdue, or no longer puts expiry off.
func (m *machine[T]) stopTime(w *waiter[T], now lifetime.Instant) (at time.Time, atRisk bool) {
	margin, failing := w.margin, m.failing() != nil || m.fetchOverdue(now)
	if !failing && m.token.stalled != nil {
		margin = min(margin, 3*m.token.stalled.Margin()) // 30 seconds, or less for a short-lived token
	}
	at = now.Mono().Add(now.Until(m.token.plan.End) - margin)
	return at, !m.token.plan.Assumed && (failing || m.token.stalled != nil)
}

// checkWindDown stops w's job, or sets the timer for the next check.
func (m *machine[T]) checkWindDown(w *waiter[T], now lifetime.Instant) {
	stopAt, atRisk := m.stopTime(w, now)
	// After a sleep the token may have run out unseen, with nothing wrong.
	catchingUp := m.failing() == nil && m.fetch != nil && m.fetch.since.After(stopAt) && !m.fetchOverdue(now)
	if atRisk && !now.Mono().Before(stopAt) && !catchingUp {
		m.answer(w, nil, m.expiredError(now, nil))
		return
	}
	m.wakeBy(stopAt, now)
	m.wakeBy(now.Mono().Add(sleepCheckGap), now)
	if m.fetch != nil {
		m.wakeBy(m.fetch.overdueAt, now)
	}
}

// timeToOverdue returns how long a fetch that starts now may take before
// WindDown counts it as failing.
func (m *machine[T]) timeToOverdue(now lifetime.Instant) time.Duration {
	if m.token == nil || !now.Before(m.token.plan.End) {
		return m.fetchTimeout
	}
	return min(m.fetchTimeout, now.Until(m.token.plan.End)/2)
}

func (m *machine[T]) fetchOverdue(now lifetime.Instant) bool {
	return m.fetch != nil && !now.Mono().Before(m.fetch.overdueAt)
}
