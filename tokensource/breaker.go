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
	maxFetches int
	jitter     float64
	successes  uint64
	backAt     time.Time // when the last outage ended

	// Any success resets the rest.
	failedKeys  int            // how many have failed
	newFailures int            // how many of those were healthy until then; a timeout weighs more
	outage      *failureStreak // nil unless the issuer is down; never modified
	backoff     *backoff.ExponentialBackOff
	probedAt    time.Time
	firstTryAt  time.Time // of the last probe with an untried key
	probeGap    time.Duration
}

// A failureRecord is what a breaker knows of one key.
type failureRecord struct {
	failing   bool   // its last fetch failed
	countedAt uint64 // one more than breaker.successes when it was last counted in failedKeys
}

// record takes the outcome of a fetch for key, in a Group of so many members.
func (b *breaker) record(key *failureRecord, f *failure, members int, now time.Time) {
	wasHealthy := !key.failing
	if key.failing = f != nil; f == nil {
		if b.outage != nil {
			b.backAt = now
		}
		*b = breaker{maxFetches: b.maxFetches, jitter: b.jitter, successes: b.successes + 1, backAt: b.backAt}
		return
	}
	if f.kind != transient && f.kind != parentOutage {
		return // it is about this key alone
	}

	if key.countedAt != b.successes+1 {
		key.countedAt = b.successes + 1
		b.failedKeys++
	}
	switch {
	case wasHealthy && f.timedOut:
		// Each takes a whole fetch timeout, so one round of them must be enough.
		b.newFailures += 1 + conclusiveFailures/max(b.maxFetches, fewestFailingKeys)
	case wasHealthy:
		b.newFailures++
	}

	since := now
	switch mostFailing := b.failedKeys >= fewestFailingKeys && b.failedKeys > members/2; {
	case b.outage != nil:
		since = b.outage.since
	case mostFailing || b.newFailures >= conclusiveFailures:
		b.backoff = newBackoff(b.jitter)
		b.probed(now, false)
	default:
		return
	}
	shared := &failure{hint: f.hint, pause: f.pause, cause: fmt.Errorf("the issuer is failing for the whole group: %w", f.cause)}
	b.outage = &failureStreak{since: since, first: shared, last: shared}
}

// admits reports whether a fetch may run other than as a probe.
func (b *breaker) admits(retry bool) bool {
	return b.outage == nil || !retry && b.newFailures < conclusiveFailures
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
