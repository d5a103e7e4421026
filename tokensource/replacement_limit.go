package tokensource

import "time"

const replacementsPerMinute = 12

// A replacementLimit limits the fetches that refusals cause. Replacements that
// help may come in a burst, as separate revocations do; one that did not help
// makes the next one wait. It is nil until the first refusal.
type replacementLimit struct {
	recent      []time.Time // when the latest replacements began, oldest first
	pausedUntil time.Time
}

// next returns the earliest time for another replacement.
func (l *replacementLimit) next() time.Time {
	switch {
	case l == nil:
		return time.Time{}
	case len(l.recent) < replacementsPerMinute:
		return l.pausedUntil
	default:
		return later(l.pausedUntil, l.recent[0].Add(time.Minute))
	}
}

// spend returns the limit after a replacement that begins now.
func (l *replacementLimit) spend(now time.Time) *replacementLimit {
	if l == nil {
		return &replacementLimit{recent: []time.Time{now}}
	}
	kept := l.recent[max(0, len(l.recent)+1-replacementsPerMinute):]
	return &replacementLimit{append(kept, now), l.pausedUntil}
}

// pause returns the limit with no replacement before until.
func (l *replacementLimit) pause(until time.Time) *replacementLimit {
	if l == nil {
		return &replacementLimit{pausedUntil: until}
	}
	return &replacementLimit{l.recent, until}
}
