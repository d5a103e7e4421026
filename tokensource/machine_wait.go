package tokensource

import (
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

const (
	// forgetAfter is how long it takes a failure to say nothing about the next fetch.
	forgetAfter = 5 * time.Minute

	// sleepCheckGap bounds how long Watch and WindDown can miss the time that
	// passed while the computer slept.
	sleepCheckGap = 15 * time.Second
)

// A need is what a waiter waits for. The first three may use the retry budget
// and the grace, and the next three get one fetch.
type need uint8

const (
	needToken          need = iota // Token and Begin: any usable token
	needReplacement                // Report of Refused: any but old
	needChange                     // Watch: any but old, once there is one; or the error when old runs out
	needTryReplacement             // Report of MaybeRefused: any but old, or else nothing
	needAnyReplacement             // Replace: any but old, or else old if the Source repeats it
	needNewer                      // Renew: any but old, or else old while it is usable
	needStop                       // WindDown: the error that stops the job
)

func (n need) mayRetry() bool { return n <= needChange }

type waiterState uint8

const (
	arrived    waiterState = iota
	standingBy             // a Watch or WindDown with nothing to tell
	waiting                // for a fetch
	done                   // answered, or gone
)

// A waiter is one call that the cached token could not answer at once.
type waiter[T any] struct {
	need      need
	old       *Token[T]     // the token that will not do, if any
	refusal   error         // the server's reason for that, if known
	margin    time.Duration // WindDown's
	nested    bool          // it is another Renewer's fetch, which must not wait out the grace
	sameGroup bool          // and that Renewer is a member of the same Group
	gotError  bool          // it is a Watch that has had its error, and now waits for as long as it takes

	state       waiterState
	since       time.Time // its own copy of waitState.since, so that its wait has an end
	tried       bool      // it has waited for a fetch
	causedFetch bool

	// The answer. Both are nil if a MaybeRefused stands.
	token *cachedToken[T]
	err   error

	wake chan *deliveryRun // the shell's
}

// A waitState is a spell in which callers need a token and there is none for
// them. They share it, so that all give up at the same moment.
type waitState struct {
	since    time.Time // when the first caller had to wait; zero if that is forgotten
	remindAt time.Time // when to say again that callers are waiting out the grace
	gaveUp   bool      // callers have had an error, so the grace is spent
}

func (m *machine[T]) answer(w *waiter[T], token *cachedToken[T], err error) {
	w.state, w.token, w.err = done, token, err
	m.work.answered = append(m.work.answered, w)
}

// serveFromCache answers w if that takes no fetch, and otherwise has it wait
// or stand by.
func (m *machine[T]) serveFromCache(w *waiter[T], now lifetime.Instant) {
	switch phase := m.phase(now); {
	case w.state == done:
	case phase == phaseClosed:
		m.answer(w, nil, m.namedError(errClosed))
	case w.need == needStop:
		w.state = standingBy
	case phase.usable() && !m.token.is(w.old):
		m.used = true
		m.answer(w, m.token, nil)
	case phase.usable() && w.need == needChange:
		w.state = standingBy
	default:
		m.keepWaiting(w, now)
	}
}

// keepWaiting makes sure that w is waiting, and has a deadline if it may retry.
func (m *machine[T]) keepWaiting(w *waiter[T], now lifetime.Instant) {
	m.used = true
	if w.state != waiting {
		w.state, w.since, w.tried, w.causedFetch = waiting, time.Time{}, false, false
		m.forgetStaleFailures(now.Mono())
	}
	if !w.need.mayRetry() {
		return
	}
	if m.waitState == nil {
		m.waitState = &waitState{}
	}
	if m.waitState.since.IsZero() {
		m.waitState.since = now.Mono()
	}
	if w.since.IsZero() {
		w.since = m.waitState.since
	}
	m.creditFullLifetime(now)
}

// creditFullLifetime takes a token that no server refused before it ran out to have worked.
func (m *machine[T]) creditFullLifetime(now lifetime.Instant) {
	if m.token != nil && m.refusalState == notRefused && m.token.ranOut(now) {
		m.worked = true
	}
}

// forgetStaleFailures lets a call that follows a long silence start afresh,
// with a retry budget of its own and none of the old errors.
func (m *machine[T]) forgetStaleFailures(now time.Time) {
	if m.fetch != nil || now.Sub(later(m.fetchedAt, m.pausedUntil())) <= forgetAfter {
		return
	}
	m.failures = nil
	if m.waitState != nil {
		m.waitState.since = time.Time{}
	}
}

// rejects reports whether a refusal of token is about the cached one, and news.
func (m *machine[T]) rejects(token *Token[T], now lifetime.Instant) bool {
	return m.token != nil && m.token.is(token) && !m.token.ranOut(now)
}

// wantsReplacement reports whether a fetch for w would be one that a refusal caused.
func (m *machine[T]) wantsReplacement(w *waiter[T], now lifetime.Instant) bool {
	return w.need != needChange && w.need != needNewer && m.rejects(w.old, now)
}

// deadline returns when w stops waiting for further fetches.
func (m *machine[T]) deadline(w *waiter[T]) time.Time {
	if !w.need.mayRetry() {
		return time.Time{}
	}
	deadline := w.since
	if s := m.failing(); s != nil && !s.last.fatal() {
		deadline = w.since.Add(m.retryBudget)
	}
	if m.groupOutage != nil {
		// Time in the queue may have spent the budget, so the Group's first probes get a chance.
		deadline = later(deadline, m.groupOutage.since.Add(min(attemptGap, m.retryBudget)))
	}
	if m.graceApplies() && !w.nested {
		deadline = later(deadline, w.since.Add(m.grace))
	}
	return deadline
}

func (m *machine[T]) graceApplies() bool { return m.grace > 0 && m.worked && !m.gaveUp() }

func (m *machine[T]) gaveUp() bool { return m.waitState != nil && m.waitState.gaveUp }

// pausedUntil returns the end of the pause that the issuer asked for.
func (m *machine[T]) pausedUntil() time.Time {
	if m.failures == nil {
		return time.Time{}
	}
	return m.fetchedAt.Add(m.failures.last.pause)
}

// waitOrGiveUp sets the timer for the end of w's wait, or ends it.
func (m *machine[T]) waitOrGiveUp(w *waiter[T], now lifetime.Instant) {
	switch {
	case w.state == done:
	case w.need == needStop:
		m.checkWindDown(w, now)
	case w.state == standingBy:
		m.wakeBy(now.Mono().Add(now.Until(m.token.plan.Cutoff)), now)
		m.wakeBy(now.Mono().Add(sleepCheckGap), now)
	case m.fetch != nil:
		m.waitForFetch(w, now)
	default:
		m.waitForRetry(w, now)
	}
}

func (m *machine[T]) waitForFetch(w *waiter[T], now lifetime.Instant) {
	f := m.fetch
	w.tried = true
	f.awaitedByRefusal = f.awaitedByRefusal || m.wantsReplacement(w, now)
	f.awaitedByMember = f.awaitedByMember || w.sameGroup

	limit := m.deadline(w)
	switch s := m.failures; {
	case w.gotError:
		return
	case m.groupOutage != nil:
		m.remind(w, limit, now)
	case s == nil, f.running && !s.last.timedOut && (w.causedFetch || !m.gaveUp()):
		return // the fetch timeout bounds the wait
	case !f.running && s.last.kind == transient && !s.last.timedOut && (!m.gaveUp() || !f.issuerBackAt.Before(m.fetchedAt)):
		return // the issuer is up, or back since callers last gave up, so this fetch only awaits its turn
	default:
		// The last fetch hung or failed for good, or callers are already getting
		// errors. So wait at most 5 seconds for this one.
		limit = later(limit, f.since.Add(attemptGap))
	}
	m.giveUpAt(w, limit, now)
}

func (m *machine[T]) waitForRetry(w *waiter[T], now lifetime.Instant) {
	deadline := m.deadline(w)
	switch {
	case w.gotError:
	case w.need == needReplacement && !w.tried && m.failures == nil && m.refusalState != replaceFailed:
		// Other refusals have used up the replacements. This one still earns its own.
	case m.pausedUntil().After(deadline):
		m.giveUp(w, now)
	default:
		m.remind(w, deadline, now)
		m.giveUpAt(w, deadline, now)
	}
}

// remind says what to do, once a minute, while callers wait out the grace.
func (m *machine[T]) remind(w *waiter[T], deadline time.Time, now lifetime.Instant) {
	left := deadline.Sub(now.Mono())
	if left <= 0 || w.nested || !m.graceApplies() || now.Mono().Before(m.waitState.remindAt) {
		return
	}
	m.waitState.remindAt = now.Mono().Add(warningGap)
	m.wakeBy(m.waitState.remindAt, now)
	m.emit(now, Event{Kind: EventWaiting, Duration: left, Err: m.expiredError(now, w.refusal)}, true)
}

func (m *machine[T]) giveUpAt(w *waiter[T], limit time.Time, now lifetime.Instant) {
	if now.Mono().Before(limit) {
		m.wakeBy(limit, now)
	} else {
		m.giveUp(w, now)
	}
}

// giveUp ends a wait that brought no token, or only the old one.
func (m *machine[T]) giveUp(w *waiter[T], now lifetime.Instant) {
	usable := m.phase(now).usable()
	switch {
	case !m.issued:
		m.answer(w, nil, m.fetchError(now))
	case w.need == needTryReplacement && !m.failing().explainsRefusal(now.Wall()):
		m.answer(w, nil, nil)
	case w.need == needNewer && usable, w.need == needAnyReplacement && usable && m.failing() == nil:
		m.answer(w, m.token, nil)
	default:
		m.answer(w, nil, m.expiredError(now, w.refusal))
	}

	skippedGrace := w.nested && m.graceApplies()
	if w.need.mayRetry() && !m.waitState.gaveUp && !skippedGrace {
		m.waitState.gaveUp = true
		m.emit(now, Event{Kind: EventGaveUp, Err: w.err}, m.worked)
	}
}
