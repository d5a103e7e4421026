package tokensource

import (
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// warningGap is the time between warnings about one streak of failures.
const warningGap = time.Minute

// A failureStreak is the failed fetches since the last that succeeded.
type failureStreak struct {
	since       time.Time
	first, last *failure
	lasting     *failure // the latest that a later outage does not undo, if any
	permanents  int

	backoff *backoff.ExponentialBackOff
	delay   time.Duration // the backoff's latest step
	retryAt time.Time     // of the next background fetch
	warnAt  time.Time     // no warning is repeated before this
}

func newFailureStreak(now time.Time, jitter float64) *failureStreak {
	return &failureStreak{since: now, backoff: newBackoff(jitter)}
}

// newBackoff returns steps that double from half a second to a minute, for ever.
func newBackoff(jitter float64) *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(500*time.Millisecond),
		backoff.WithMultiplier(2),
		backoff.WithMaxInterval(time.Minute),
		backoff.WithRandomizationFactor(jitter),
		backoff.WithMaxElapsedTime(0),
		backoff.WithClockProvider(stoppedClock{}),
	)
}

type stoppedClock struct{}

func (stoppedClock) Now() time.Time { return time.Time{} }

// add records f, and reports whether it is time for a warning.
func (s *failureStreak) add(f *failure, now time.Time) (warn bool) {
	if warn = !now.Before(s.warnAt) || f.lasts() && s.lasting == nil; warn {
		s.warnAt = now.Add(warningGap)
	}
	if s.first == nil {
		s.first = f
	}
	if f.lasts() {
		s.lasting = f
	}
	if f.kind == permanent {
		s.permanents++
	}
	s.last, s.delay = f, s.backoff.NextBackOff()
	return warn
}

// decisive returns the failure that gives the streak its kind.
func (s *failureStreak) decisive() *failure {
	if s.lasting != nil {
		return s.lasting
	}
	return s.last
}

// explainsRefusal reports whether s, which may be nil, is a more useful answer
// than a refusal that may not be about the token. A Source that says only that
// its token will run out some day explains nothing.
func (s *failureStreak) explainsRefusal(now time.Time) bool {
	return s != nil && s.lasting != nil && !s.lasting.expiry.After(now)
}

// cause joins the failures that explain the streak, so that a late symptom
// does not hide how it began.
func (s *failureStreak) cause() error {
	err, told := s.first.cause, s.first
	for _, f := range []*failure{s.lasting, s.last} {
		if f != nil && !f.repeats(told) && !f.repeats(s.first) {
			err, told = fmt.Errorf("%w; later: %w", err, f.cause), f
		}
	}
	return err
}
