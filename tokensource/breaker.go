package tokensource

import (
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const (
	// fewestFailingKeys lets the members of a tiny Group back off on their own.
	fewestFailingKeys = 4

	// conclusiveFailures is how many healthy keys must fail in a row before
	// the rest are not even tried. Bad keys that come in a shorter run slow no other.
	conclusiveFailures = 100
)

// A breaker tells an issuer that is down for everybody from keys that fail
// while others work, and paces the probes. Like the machine, it has no lock or
// clock.
type breaker struct {
	slots     int // the least that the Group has
	jitter    float64
	successes uint64
	backAt    time.Time // when the last outage ended

	// Any success resets the rest.
	failingSince time.Time
	failedKeys   int            // how many have failed
	newFailures  int            // how many of those were healthy until then; a timeout weighs more
	outage       *failureStreak // nil unless the issuer is down; never modified
	backoff      *backoff.ExponentialBackOff
	probedAt     time.Time
	firstTryAt   time.Time // of the last probe with an untried key
	probeGap     time.Duration
}

// record takes the outcome of a fetch for key, in a Group of so many members.
// before is how the key had fared until then.
func (b *breaker) record(key *keyRecord, before keyRecord, f *failure, members int, now time.Time) {
	if f == nil {
		if b.outage != nil {
			b.backAt = now
		}
		*b = breaker{slots: b.slots, jitter: b.jitter, successes: b.successes + 1, backAt: b.backAt}
		return
	}
	if !f.mayBeOutage() {
		return
	}

	if b.failedKeys == 0 {
		b.failingSince = now
	}
	if key.countedAt != b.successes+1 {
		key.countedAt = b.successes + 1
		b.failedKeys++
	}
	switch {
	case before.failing:
	case !f.timedOut:
		b.newFailures++
	case before.worked || b.successes == 0: // a new key that hangs says little against an issuer that has worked
		// Each takes a whole fetch timeout, so one round of them must be enough.
		b.newFailures += 1 + conclusiveFailures/max(b.slots, fewestFailingKeys)
	}

	since := now
	switch {
	case b.outage != nil:
		since = b.outage.since
	case b.showsOutage(f, members, now):
		b.backoff = newBackoff(b.jitter)
		b.probed(now, false)
	default:
		return
	}
	shared := &failure{hint: f.hint, pause: f.pause, cause: fmt.Errorf("the issuer is failing for the whole group: %w", f.cause)}
	b.outage = &failureStreak{since: since, first: shared, last: shared}
}

// showsOutage reports whether the failures up to f are the issuer's, and not their keys'.
func (b *breaker) showsOutage(f *failure, members int, now time.Time) bool {
	switch {
	case b.failedKeys < fewestFailingKeys:
		return false
	case f.rateLimited: // the pacer deals with these, unless it gets nothing through
		return now.Sub(b.failingSince) > 2*attemptGap
	default:
		return b.failedKeys > members/2 || b.newFailures >= conclusiveFailures
	}
}

// admitted returns the lanes whose fetches may run other than as probes.
func (b *breaker) admitted() laneSet {
	switch {
	case b.outage == nil:
		return allLanes
	case b.newFailures < conclusiveFailures:
		return untriedLanes
	default:
		return 0
	}
}

// nextProbe returns when the issuer may be tried again. awaited says that a
// caller has been left without a token. An untried key does not wait behind a
// retry, which may have failed for reasons of its own.
func (b *breaker) nextProbe(retry, awaited bool) time.Time {
	last, gap := b.firstTryAt, b.probeGap
	if retry {
		last = b.probedAt
	}
	if awaited {
		gap = min(gap, attemptGap)
	}
	return last.Add(min(max(gap, b.outage.last.pause), time.Minute))
}

func (b *breaker) probed(now time.Time, retry bool) {
	if b.probedAt, b.probeGap = now, b.backoff.NextBackOff(); !retry {
		b.firstTryAt = now
	}
}
