package tokensource

import (
	"cmp"
	"errors"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// A pendingFetch is a fetch that is queued or running.
type pendingFetch struct {
	since     time.Time // when it was queued, and later when it began to run
	overdueAt time.Time
	running   bool
	queuedFor time.Duration // behind other members, once it is running

	issuerBackAt time.Time // when the Group's last outage ended

	forRefusal       bool // a refusal caused it
	awaitedByRefusal bool
	awaitedByMember  bool // by the fetch of another member of the Group
}

// A fetchResult is the outcome of one call to the Source.
type fetchResult[T any] struct {
	began   lifetime.Instant
	token   Token[T]
	failure *failure // nil if there is a token
	draw    float64  // a random number in [0, 1), for the jitter
}

// A cachedToken is a token with its timetable. It is never modified.
type cachedToken[T any] struct {
	Token[T]
	plan        lifetime.Plan
	replacement bool // the issuer made it after a server had refused the one before

	// stalled is set if the fetch did not put expiry off: it gave the same
	// token, or a new one capped at the same moment, as at a session's end. It
	// is the plan that first had this expiry.
	stalled *lifetime.Plan

	// A Call points here. In an unexported field, where fmt cannot call Format,
	// a verb such as %s follows one pointer but not two.
	self *cachedToken[T]
}

// is reports whether c is the given token, which may be nil. A lease that has
// been extended since is another token.
func (c *cachedToken[T]) is(other *Token[T]) bool {
	if other == nil || !c.sameValue(*other) {
		return false
	}
	extended := (c.Leased || other.Leased) && !other.Expiry.IsZero() && c.Expiry.Sub(other.Expiry) > c.plan.Rounding()
	return !extended
}

// ranOut reports whether c has lived to an expiry that was stated.
func (c *cachedToken[T]) ranOut(now lifetime.Instant) bool {
	return !c.plan.Assumed && !now.Before(c.plan.Cutoff)
}

// finishFetch caches the token that f brought, or records its failure.
func (m *machine[T]) finishFetch(f *pendingFetch, result fetchResult[T], now lifetime.Instant) {
	var (
		next     *cachedToken[T]
		repeated bool
		warn     bool
	)
	if result.failure == nil {
		next, repeated = m.planToken(result, now)
		result.failure = checkUsable(next, result, repeated, now)
	}

	e := Event{Duration: now.Mono().Sub(result.began.Mono())}
	switch {
	case result.failure != nil:
		warn = m.recordFailure(result.failure, now)
		e.Kind, e.Err = EventFailed, m.fetchError(now)
	case repeated:
		e.Kind = EventRepeated
		m.cache(next, repeated)
	default:
		e.Kind, next.replacement = EventRenewed, f.forRefusal && !result.token.Cached
		m.cache(next, repeated)
	}
	if f.awaitedByRefusal && e.Kind != EventRenewed {
		m.replacementRefused()
	}
	m.emit(now, e, warn)
}

// planToken makes the timetable of a token that has just arrived. A repeated
// token is the one already cached, and no later in its expiry.
func (m *machine[T]) planToken(result fetchResult[T], now lifetime.Instant) (next *cachedToken[T], repeated bool) {
	token, prev := result.token, m.token
	plan := lifetime.Make(now, token.claim(), nil, m.rules, result.draw)
	if prev != nil && prev.sameValue(token) {
		extended := (token.Leased || prev.Leased) && plan.Outlasts(prev.plan)
		if repeated = !extended; repeated {
			plan = lifetime.Make(now, token.claim(), &prev.plan, m.rules, result.draw)
		}
	}

	next = &cachedToken[T]{Token: token.scheduled(plan), plan: plan}
	next.self = next
	next.Cached = false // that is only for the Renewer to know
	if prev != nil && (repeated || plan.EndsWith(prev.plan)) {
		first := prev.plan // a copy, so that the old token can be collected
		next.stalled = cmp.Or(prev.stalled, &first)
	}
	return next, repeated
}

// checkUsable says why next cannot be handed out, if it cannot.
func checkUsable[T any](next *cachedToken[T], result fetchResult[T], repeated bool, now lifetime.Instant) *failure {
	switch dead := !now.Before(next.plan.End); {
	case dead && repeated && result.token.Expiry.After(now.Wall()):
		return &failure{kind: loginEnded, cause: errPostponed}
	case dead && next.Expiry.After(result.began.Wall()):
		// A stall or a sleep in mid-fetch says nothing about the login.
		return &failure{kind: unusableToken, cause: errors.New("the token expired while it was being fetched")}
	case dead:
		return deadOnArrival(next.Expiry, now.Wall(), next.Hint)
	case !next.plan.Worthwhile(now):
		// Some caches let go of a token only in its last seconds, so this is retried.
		return &failure{kind: unusableToken, cause: errors.New("the source returned a token that is about to expire")}
	}
	return nil
}

// cache makes next the token to hand out.
func (m *machine[T]) cache(next *cachedToken[T], repeated bool) {
	// A stated expiry bounds how long a Source can repeat itself. An assumed
	// one does not, so there a repeat must count as a renewal, or an unused
	// Renewer would never go quiet.
	if !repeated || next.plan.Assumed {
		m.used = false
	}
	if !repeated || m.refusalState == notRefused {
		m.refusalState, m.waitState = notRefused, nil
	}
	m.token, m.failures, m.issued = next, nil, true
}

// recordFailure schedules the next background fetch, and reports whether f
// deserves a warning.
func (m *machine[T]) recordFailure(f *failure, now lifetime.Instant) (warn bool) {
	if m.failures == nil {
		m.failures = newFailureStreak(now.Mono(), m.backoffJitter)
	}
	s := m.failures
	warn = s.add(f, now.Mono())
	if f.kind == loginEnded {
		m.irreplaceable = false // nothing is left to lose, and a new Source may have a new login
	}
	if m.token == nil {
		return warn && !f.fatal() // a fatal error goes straight to the caller, who reports it
	}

	wait := s.delay
	if f.kind == permanent {
		wait = m.permanentRetryWait(now)
	}
	wait = max(wait, f.pause)
	if lastChance := now.Until(m.token.plan.Cutoff) - m.token.plan.Margin(); lastChance > 0 {
		wait = min(wait, lastChance)
	}
	s.retryAt = now.Mono().Add(wait)
	if wait > now.Until(m.token.plan.Cutoff) {
		m.used = false // past an assumed expiry, each retry takes another caller
	}
	return warn
}

// maxPermanentRetries keeps a changed password from locking an account before
// any caller has heard of it. The last chance before expiry comes on top.
const maxPermanentRetries = 6

// permanentRetryWait returns half of what the token has left, or all of its
// lifetime once that has been tried enough.
func (m *machine[T]) permanentRetryWait(now lifetime.Instant) time.Duration {
	plan := m.token.plan
	if left := now.Until(plan.End); m.failures.permanents < maxPermanentRetries && left > 2*plan.Margin() {
		return left / 2
	}
	return plan.Lifetime
}
