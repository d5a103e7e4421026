package tokensource

import (
	"slices"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// A machine makes all of a Renewer's decisions. It has no lock, clock,
// goroutine or I/O. Each input is a method that is told the time, and what
// follows from it collects in a [work] for the shell in shell.go to carry out.
//
// This file has the state, the inputs and the rules for starting a fetch.
// machine_wait.go has what each waiter is told, machine_fetch.go what the end
// of a fetch changes, machine_queue.go what a Group's queue needs to know, and
// machine_errors.go the wording.
type machine[T any] struct {
	*settings
	name string

	token       *cachedToken[T] // the latest, even once expired
	fetch       *pendingFetch   // nil unless one is queued or running
	fetchedAt   time.Time       // when the last fetch ended
	failures    *failureStreak  // nil unless the last fetch failed
	groupOutage *failureStreak  // the Group's outage, while it keeps fetch in the queue

	waiters   []*waiter[T]
	waitState *waitState // nil unless a caller has had to wait since the last new token
	watchers  int        // running calls of Watch and WindDown
	usedAt    time.Time  // when a caller last came, as far as the machine has been told

	refusalState refusalState // what servers have made of token
	refusals     uint32       // counts the refusals behind refusalState, to tell which calls began after them
	replacements *replacementLimit

	trackRecord
	membership    membership
	used          bool // a caller has come since the last renewal
	irreplaceable bool // its Source holds what cannot be fetched again
	closed        bool

	wakeAt time.Time // when the shell must call timerFired; zero for never
	work   work[T]
}

// A trackRecord is what is known of a credential's past. A Group remembers it
// for a member that it drops.
type trackRecord struct {
	issued bool // its Source has given a token, so a rejection needs confirming and ends in an expiry
	worked bool // a token has been accepted or has run its course, so grace applies
}

// work is what the inputs so far ask of the shell, besides keeping the timer
// at wakeAt and publishing freshToken.
type work[T any] struct {
	startFetch bool // queue the machine's fetch
	answered   []*waiter[T]
	events     []loggedEvent
}

// A phase is where the cached token is in its life.
type phase int

const (
	phaseEmpty   phase = iota // no token has come yet, so callers wait
	phaseFresh                // callers get the token
	phaseDue                  // callers get the token while it is renewed
	phaseExpired              // the token is out of use, so callers wait
	phaseClosed               // callers get an error
)

func (p phase) usable() bool { return p == phaseFresh || p == phaseDue }

func (m *machine[T]) phase(now lifetime.Instant) phase {
	switch {
	case m.closed:
		return phaseClosed
	case m.token == nil:
		return phaseEmpty
	case now.Before(m.token.plan.Renew):
		return phaseFresh
	case now.Before(m.token.plan.Cutoff), m.outlivesAssumedExpiry():
		return phaseDue
	default:
		return phaseExpired
	}
}

// An assumed expiry is reason enough to wait for a fetch. If that fails, it
// takes a server to say that the token is dead.
func (m *machine[T]) outlivesAssumedExpiry() bool {
	return m.token.plan.Assumed && m.failing() != nil && m.refusalState == notRefused
}

// failing returns why no new token can be had at present, or nil.
func (m *machine[T]) failing() *failureStreak {
	if m.failures != nil {
		return m.failures
	}
	return m.groupOutage
}

// A refusalState is what servers have made of the cached token.
type refusalState uint8

const (
	notRefused    refusalState = iota
	refused                    // a server said that it has expired
	replaceFailed              // and asking the Source has not helped
)

// A membership is how a Renewer stands with a Group.
type membership uint8

const (
	standalone membership = iota
	inGroup
	dropped // the Group has let go of it, until it is used again
)

// When a fetch starts.
//
// There is never more than one, and none after Close. Otherwise one starts at
// the earliest time that renewalDue, retryDue or lastCheckDue gives. In a Group
// it may then stand in the queue.

// attemptGap is the time between the fetches of callers whose retry budget is
// spent, or whose error is fatal.
const attemptGap = 5 * time.Second

// renewalDue is when to renew in the background: at the token's renewal time
// and, after a failure, at the end of the backoff. That stops when the token
// runs out, and when nobody has used it since it came.
func (m *machine[T]) renewalDue(now lifetime.Instant) (at time.Time, wanted bool) {
	if m.token == nil || !m.used && m.watchers == 0 {
		return at, false
	}
	wait := m.untilRenewal(now)
	return now.Mono().Add(wait), wait <= now.Until(m.token.plan.Cutoff) || m.outlivesAssumedExpiry()
}

func (m *machine[T]) untilRenewal(now lifetime.Instant) time.Duration {
	wait := now.Until(m.token.plan.Renew)
	if m.failures != nil {
		wait = max(wait, m.failures.retryAt.Sub(now.Mono()))
	}
	return wait
}

// retryDue is when to fetch for w, which the cached token does not serve. That
// is at once, unless the last fetch failed or the limit on replacements is
// reached. A waiter causes one fetch, and more only until its deadline.
func (m *machine[T]) retryDue(w *waiter[T], now lifetime.Instant) (at time.Time, wanted bool) {
	beforeDeadline := now.Mono().Before(m.deadline(w))
	if s := m.failures; s != nil {
		gap := attemptGap
		switch {
		case beforeDeadline && !s.last.fatal():
			gap = min(gap, s.delay)
		case w.gotError && s.last.kind == permanent:
			gap = max(gap, s.delay) // nobody is held up, and a wrong password can lock an account
		}
		at = later(m.fetchedAt.Add(gap), m.pausedUntil())
	}
	switch {
	case m.wantsReplacement(w, now):
		at = later(at, m.replacements.next())
	case w.need == needNewer && m.phase(now).usable():
		at = later(at, m.fetchedAt.Add(min(attemptGap, m.token.plan.Margin())))
	}
	return at, !w.tried || beforeDeadline || w.gotError
}

// lastCheckDue is when to fetch for a WindDown that is about to stop its job,
// since the answer that it would act on may be minutes old.
func (m *machine[T]) lastCheckDue(w *waiter[T], now lifetime.Instant) (at time.Time, wanted bool) {
	stopAt, atRisk := m.stopTime(w, now)
	at = stopAt.Add(-m.token.plan.Margin())
	return later(at, m.pausedUntil()), atRisk && now.Mono().Before(stopAt) && m.fetchedAt.Before(at)
}

// startFetchIfDue is the one place where a fetch starts. If none is due yet, it
// sets the timer for the first that will be.
func (m *machine[T]) startFetchIfDue(now lifetime.Instant, waiters []*waiter[T]) (started bool) {
	if m.fetch != nil || m.closed {
		return false
	}
	due := func(at time.Time, wanted bool) bool {
		if wanted {
			m.wakeBy(at, now)
		}
		return wanted && !now.Mono().Before(at)
	}

	started, forRefusal := due(m.renewalDue(now)), false
	for _, w := range waiters {
		switch {
		case w.state == waiting && due(m.retryDue(w, now)):
			started, w.causedFetch = true, true
			forRefusal = forRefusal || m.wantsReplacement(w, now)
		case w.state == standingBy && w.need == needStop && due(m.lastCheckDue(w, now)):
			started = true
		}
	}
	if !started {
		return false
	}
	if forRefusal {
		m.replacements = m.replacements.spend(now.Mono())
	}
	m.fetch = &pendingFetch{since: now.Mono(), overdueAt: now.Mono().Add(m.timeToOverdue(now)), forRefusal: forRefusal}
	m.work.startFetch = true
	return true
}

// advance follows every input that can change anything. Where the input is
// about some waiters only, the others need not be looked at unless a fetch starts.
func (m *machine[T]) advance(now lifetime.Instant, waiters ...*waiter[T]) {
	for _, w := range waiters {
		m.serveFromCache(w, now)
	}
	if m.startFetchIfDue(now, waiters) {
		waiters = m.waiters
	}
	for _, w := range waiters {
		m.waitOrGiveUp(w, now)
	}
	if token := m.freshToken(now); token != nil {
		m.wakeBy(now.Mono().Add(now.Until(token.plan.Renew)), now)
	}
	m.watchQueuedFetch(now)
	m.dropIfIdle(now)
}

// advanceAll is advance for every waiter, and sets the timer anew.
func (m *machine[T]) advanceAll(now lifetime.Instant) {
	m.wakeAt = time.Time{}
	m.advance(now, m.waiters...)
	if m.waiters = slices.DeleteFunc(m.waiters, func(w *waiter[T]) bool { return w.state == done }); len(m.waiters) == 0 {
		m.waiters = nil
	}
}

// wakeBy sets the timer for at, unless that has passed or it is set earlier.
func (m *machine[T]) wakeBy(at time.Time, now lifetime.Instant) {
	if at.After(now.Mono()) && (m.wakeAt.IsZero() || at.Before(m.wakeAt)) {
		m.wakeAt = at
	}
}

// The inputs.

// callerCame returns the cached token if it is usable. If not, the caller may
// go on to wait.
func (m *machine[T]) callerCame(now lifetime.Instant) *cachedToken[T] {
	m.markUsed(now)
	if !m.phase(now).usable() {
		m.dropIfIdle(now)
		return nil
	}
	m.advance(now) // a timer stands still while the computer sleeps, and a quiet Renewer has none
	return m.token
}

// callerWaits adds w, which is answered now or by a later input.
func (m *machine[T]) callerWaits(now lifetime.Instant, w *waiter[T]) {
	m.markUsed(now)
	m.waiters = append(m.waiters, w)
	m.advance(now, w)
	m.trimWaiters()
}

// callerLeft answers w, whose context has ended with err, perhaps before it
// could wait. It starts no fetch.
func (m *machine[T]) callerLeft(now lifetime.Instant, w *waiter[T], err error) {
	switch {
	case w.state == done:
		return
	case m.closed:
		w.err = m.namedError(errClosed)
	case m.phase(now).usable() && w.need != needStop && !m.token.is(w.old):
		w.token = m.token
	default:
		w.err = m.interruptedError(now, err)
	}
	w.state = done
	m.trimWaiters()
}

// trimWaiters keeps callers who come and go from piling up until advanceAll.
func (m *machine[T]) trimWaiters() {
	for last := len(m.waiters) - 1; last >= 0 && m.waiters[last].state == done; last-- {
		m.waiters = slices.Delete(m.waiters, last, last+1)
	}
}

func (m *machine[T]) markUsed(now lifetime.Instant) {
	m.used, m.usedAt = true, now.Mono()
	if m.membership == dropped {
		m.membership = inGroup
	}
}

// watchersChanged counts a Watch or WindDown in (1) or out (-1).
func (m *machine[T]) watchersChanged(now lifetime.Instant, change int) {
	m.watchers += change
	m.markUsed(now)
	m.advance(now)
}

// serverAccepted notes a request that went through. It outweighs a refusal only
// if it began afterwards, which is when it saw as many refusals as there are now.
func (m *machine[T]) serverAccepted(now lifetime.Instant, refusalsSeen uint32) {
	m.worked = true
	if m.refusalState != notRefused && refusalsSeen == m.refusals {
		m.refusalState, m.waitState = notRefused, nil
		m.advanceAll(now)
	}
}

// serverRefused notes that token was refused for reason. A caller who wants
// another goes on to wait.
func (m *machine[T]) serverRefused(now lifetime.Instant, token Token[T], reason error, certain bool) {
	if certain && m.rejects(&token, now) {
		m.refusals++
		m.refusalState = max(m.refusalState, refused)
	}
	m.emit(now, Event{Kind: EventRefused, Err: reason}, false)
}

// replacementRefused notes that the last fetch did not mend a refusal.
func (m *machine[T]) replacementRefused() {
	m.replacements = m.replacements.pause(m.fetchedAt.Add(attemptGap))
	if m.refusalState == refused {
		m.refusalState = replaceFailed
	}
}

// fetchBegan notes that the queued fetch is calling the Source. awaitedTurn says
// that only a Group's other fetches have held it up, and no outage.
func (m *machine[T]) fetchBegan(now lifetime.Instant, awaitedTurn bool) {
	if awaitedTurn {
		m.fetch.queuedFor = now.Mono().Sub(m.fetch.since)
		m.refundQueueTime(now.Mono())
	}
	m.fetch.running, m.fetch.since, m.groupOutage = true, now.Mono(), nil
	m.advanceAll(now)
}

// fetchEnded takes the outcome of the running fetch.
func (m *machine[T]) fetchEnded(now lifetime.Instant, result fetchResult[T]) {
	f := m.fetch
	m.fetch, m.fetchedAt = nil, now.Mono()
	if m.closed {
		m.emitClosed()
		return
	}
	m.finishFetch(f, result, now)
	m.advanceAll(now)
}

// timerFired may come at any time, but must come at wakeAt.
func (m *machine[T]) timerFired(now lifetime.Instant) { m.advanceAll(now) }

// forgotten drops a member of a Group now, unless it is busy.
func (m *machine[T]) forgotten(now lifetime.Instant) {
	if m.membership == inGroup && !m.busy() {
		m.drop(now)
	}
}

// close answers every waiter. EventClosed waits for a running fetch to end.
func (m *machine[T]) close(now lifetime.Instant) {
	if m.closed {
		return
	}
	m.closed, m.token = true, nil
	m.advanceAll(now)
	if m.fetch == nil || !m.fetch.running {
		m.fetch, m.groupOutage = nil, nil
		m.emitClosed()
	}
}

// The outputs.

// freshToken returns the token that callers may take without telling the
// machine. The first caller after each renewal must tell it. Callers compare its
// renewal time with the wall clock, which runs on while the computer sleeps. In
// case that is set back, the timer withdraws the token then.
func (m *machine[T]) freshToken(now lifetime.Instant) *cachedToken[T] {
	if !m.used || m.phase(now) != phaseFresh {
		return nil
	}
	return m.token
}

// knownGood reports whether serverAccepted would change nothing.
func (m *machine[T]) knownGood() bool { return m.worked && m.refusalState == notRefused }

func (m *machine[T]) takeWork() work[T] {
	w := m.work
	m.work = work[T]{}
	return w
}

func (m *machine[T]) status(now lifetime.Instant) Status {
	s := Status{Name: m.name}
	if m.token != nil {
		s.Expiry, s.ExpiryAssumed, s.RenewAt = m.token.Expiry, m.token.ExpiryAssumed, m.token.RenewAt
		if m.failures != nil {
			s.RenewAt = now.Wall().Add(m.untilRenewal(now))
		}
	}
	if m.failing() != nil {
		s.LastError = m.fetchError(now)
	}
	return s
}

func (m *machine[T]) emit(now lifetime.Instant, e Event, warn bool) {
	if m.closed {
		return
	}
	e.Status = m.status(now)
	logged := loggedEvent{Event: e, warn: warn}
	if m.token != nil {
		logged.timeLeft = now.Until(m.token.plan.End)
	}
	m.work.events = append(m.work.events, logged)
}

func (m *machine[T]) emitClosed() {
	m.work.events = append(m.work.events, loggedEvent{Event: Event{Kind: EventClosed, Status: Status{Name: m.name}}})
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
