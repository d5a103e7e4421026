package tokensource

import "time"

const (
	// severalLimited is how many rate-limited replies it takes to slow a Group,
	// and answersPerLimited how many answers make up for one of them.
	severalLimited    = 4
	answersPerLimited = 16

	leastFirstRate = 10 // starts a second
	firstBackoff   = 50 * time.Millisecond

	// timerSlack lets starts catch up after a timer that fired late.
	timerSlack = 10 * time.Millisecond
)

// A rateLimit spaces out the starts of fetches, once the issuer has limited
// several keys.
//
// It follows TCP CUBIC. The first rate is what the issuer has just delivered, and
// it grows quickly until the issuer objects again. From then on each objection
// cuts it, and it grows slowly at first and faster the longer that goes well.
// While nothing at all is answered the rate is kept, since the issuer's quota
// may only be spent for the moment, and single fetches probe with backoff.
type rateLimit struct {
	perSecond float64 // zero if there is no limit
	settled   bool    // it has been cut, so it is near the issuer's
	backoff   time.Duration
	startedAt time.Time // when the last start was due

	objections float64   // rate-limited replies, less what answers have made up for
	objectedAt time.Time // of the last one
	slowedAt   time.Time
	answers    int // since slowedAt or, with no limit, since countedAt
	countedAt  time.Time
}

// nextStart returns the earliest time for another fetch.
func (l *rateLimit) nextStart() time.Time {
	if l.perSecond == 0 {
		return time.Time{}
	}
	return l.startedAt.Add(max(l.backoff, time.Duration(float64(time.Second)/l.perSecond)))
}

func (l *rateLimit) started(now time.Time) {
	l.lapse(now)
	if due := l.nextStart(); due.Before(now) && now.Sub(due) <= timerSlack {
		now = due
	}
	l.startedAt = now
}

// lapse lifts a limit that the issuer has not insisted on for a while.
func (l *rateLimit) lapse(now time.Time) {
	if !l.objectedAt.IsZero() && now.Sub(l.objectedAt) > forgetAfter {
		*l = rateLimit{}
	}
}

// answered raises the rate, if a queued fetch is waiting for it.
func (l *rateLimit) answered(now time.Time, queued bool) {
	if l.perSecond == 0 && now.Sub(l.countedAt) > time.Second {
		l.answers, l.countedAt = 0, now
	}
	l.answers++
	l.objections, l.backoff = max(0, l.objections-1.0/answersPerLimited), 0
	if l.perSecond == 0 || !queued {
		return
	}
	// Adding x for each answer makes the rate grow by the share x in a second.
	step := 1.0
	if l.settled {
		age := min(now.Sub(l.slowedAt).Seconds()/15, float64(l.answers)/100)
		step = min(step, min(0.02, l.perSecond/200)*(1+age*age))
	}
	l.perSecond += step
}

func (l *rateLimit) limited(now time.Time, r reply) {
	if l.perSecond > 0 && !r.began.After(l.slowedAt) {
		return // it went out at the old pace
	}
	l.objections, l.objectedAt = l.objections+1, now
	switch {
	case l.backoff > 0:
		l.backoff = min(2*l.backoff, max(r.pause, time.Second), attemptGap)
	case l.objections < severalLimited:
		return
	case l.perSecond == 0:
		l.perSecond = max(leastFirstRate, float64(l.answers))
	case l.answers == 0:
		l.backoff = max(firstBackoff, time.Duration(float64(time.Second)/l.perSecond))
	default:
		accepted := float64(l.answers) / float64(l.answers+severalLimited)
		l.perSecond, l.settled = l.perSecond*min(max(accepted, 0.5), 0.85), true
	}
	l.objections, l.answers, l.slowedAt = 0, 0, now
}
