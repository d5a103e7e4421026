package cli

import (
	"runtime"
	"slices"
	"strings"
	"time"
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

// localExpiry returns the instant at which clocks in zone show wall, which is
// given as if in UTC.
//
// When the clocks go back there are two. It takes the one nearer the token's
// own exp or, without that, the first that is still to come.
func localExpiry(wall time.Time, zone *time.Location, now, exp time.Time) time.Time {
	var readings []time.Time
	for _, side := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(side).In(zone).Zone()
		reading := wall.Add(-time.Duration(offset) * time.Second)
		if _, actual := reading.In(zone).Zone(); actual == offset {
			readings = append(readings, reading)
		}
	}
	if len(readings) == 0 { // a time that the clocks skipped
		_, offset := wall.Add(24 * time.Hour).In(zone).Zone()
		readings = append(readings, wall.Add(-time.Duration(offset)*time.Second))
	}

	first, last := readings[0], readings[len(readings)-1]
	switch {
	case !first.After(now):
		return last
	case !exp.IsZero() && last.Sub(exp).Abs() < first.Sub(exp).Abs():
		return last
	default:
		return first
	}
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
