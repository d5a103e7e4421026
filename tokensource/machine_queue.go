package tokensource

import (
	"slices"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// A demand is how badly a fetch in a Group's queue is needed.
type demand uint8

const (
	demandNone    demand = iota // its callers have left
	demandRenewal               // it renews a token that is still usable
	demandUrgent                // and that token's time is running out
	demandCaller                // a caller waits for it
	demandNested                // the fetch of another member waits for it
)

// longestUrgency is how long before a token is needed its queued renewal turns urgent.
const longestUrgency = 2 * time.Minute

// queued reports whether a fetch stands in a Group's queue.
func (m *machine[T]) queued() bool {
	return m.membership != standalone && m.fetch != nil && !m.fetch.running
}

// timeInQueue returns how long other members have held the fetch up.
func (m *machine[T]) timeInQueue(now lifetime.Instant) time.Duration {
	switch {
	case m.fetch == nil || m.groupOutage != nil:
		return 0
	case m.queued():
		return now.Mono().Sub(m.fetch.since)
	default:
		return m.fetch.queuedFor
	}
}

// demand is an output, and needs a queued fetch.
func (m *machine[T]) demand(now lifetime.Instant) demand {
	for _, w := range slices.Backward(m.waiters) { // those that are done collect at the front
		switch {
		case w.state == waiting && m.fetch.awaitedByMember:
			return demandNested
		case w.state == waiting:
			return demandCaller
		}
	}
	switch {
	case !m.phase(now).usable():
		return demandNone
	case now.Mono().Before(m.urgentAt(now)):
		return demandRenewal
	default:
		return demandUrgent
	}
}

// urgentAt returns when the queued renewal can wait no longer, because its token
// will soon run out or a WindDown will soon stop its job.
func (m *machine[T]) urgentAt(now lifetime.Instant) time.Time {
	left := now.Until(m.token.plan.Cutoff)
	if m.watchers > 0 {
		for _, w := range m.waiters {
			if w.need == needStop && w.state != done {
				left = min(left, now.Until(m.token.plan.End)-w.margin)
			}
		}
	}
	neededAt := now.Mono().Add(left)
	return neededAt.Add(-min(longestUrgency, neededAt.Sub(m.fetch.since)/2))
}

// watchQueuedFetch sets the timer for when the demand changes by itself.
func (m *machine[T]) watchQueuedFetch(now lifetime.Instant) {
	if m.queued() && m.phase(now).usable() {
		m.wakeBy(m.urgentAt(now), now)
		m.wakeBy(now.Mono().Add(now.Until(m.token.plan.Cutoff)), now)
	}
}

// refundQueueTime keeps the time that the fetch has stood in the queue, while
// the issuer was up, from spending the retry budget.
func (m *machine[T]) refundQueueTime(now time.Time) {
	queuedAt := later(m.fetch.since, m.fetch.issuerBackAt)
	refund := func(since *time.Time) {
		if !since.IsZero() {
			*since = since.Add(now.Sub(later(queuedAt, *since)))
		}
	}
	if m.waitState == nil || m.waitState.gaveUp {
		return
	}
	refund(&m.waitState.since)
	for _, w := range m.waiters {
		refund(&w.since)
	}
}
