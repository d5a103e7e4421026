package cli

import (
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/date"
)

// zoneOf returns the time zone of a process with the given environment. It is
// nil if TZ holds a rule, such as "AEST-10", which only the C library reads.
func zoneOf(env []string) *time.Location {
	for _, entry := range slices.Backward(env) {
		name, set := strings.CutPrefix(entry, "TZ=")
		if !set {
			continue
		}
		zone, err := time.LoadLocation(strings.TrimPrefix(name, ":"))
		if err != nil || runtime.GOOS == "windows" { // where the C library knows no zone by name
			return nil
		}
		return zone
	}
	return time.Local
}

// localExpiry picks one of the readings of a local time, of which there are two
// when the clocks go back: the one nearer the token's own exp or, without that,
// the first that is still to come.
func localExpiry(readings []time.Time, now, exp time.Time) time.Time {
	next, last := date.Next(readings, now), readings[len(readings)-1]
	if !exp.IsZero() && last.Sub(exp).Abs() < next.Sub(exp).Abs() {
		return last
	}
	return next
}

// inAnotherZone reports whether a live token contradicts local, the reading of
// its expiry, as when the tool runs in a container. A wrong clock moves local
// and now together, so it neither puts local in the past nor leaves more than
// the token's whole life.
func inAnotherZone(local, now, exp, iat time.Time) bool {
	const longestRun = 5 * time.Minute // now is when the tool started
	left := local.Sub(now)
	return exp.After(now) && (left <= 0 || !iat.IsZero() && left-longestRun > exp.Sub(iat))
}
