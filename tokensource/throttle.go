package tokensource

import "time"

const replacementsPerMinute = 12

// A throttle limits the fetches that refusals cause. Replacements that help
// may come in a burst, as separate revocations do; one that did not help
// makes the next one wait.
type throttle struct {
	recent    []time.Time // when the latest replacements began, oldest first
	restUntil time.Time
}

// next returns the earliest time for another replacement.
func (t *throttle) next() time.Time {
	if len(t.recent) < replacementsPerMinute {
		return t.restUntil
	}
	return later(t.restUntil, t.recent[0].Add(time.Minute))
}

func (t *throttle) spend(now time.Time) {
	if len(t.recent) == replacementsPerMinute {
		t.recent = t.recent[1:]
	}
	t.recent = append(t.recent, now)
}

// rest notes that the replacement which ended at the given time did not help.
func (t *throttle) rest(ended time.Time) { t.restUntil = ended.Add(attemptGap) }
