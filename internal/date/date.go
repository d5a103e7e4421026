// Package date reads the expiry of a credential in the spellings that issuers
// and login tools use: as a date with [Parse], or as a lifetime with [Lifetime].
//
// Its errors quote nothing, since a secret may stand where a date should. Each
// completes a sentence that begins with the name of the field.
package date

import (
	"slices"
	"time"
)

// A Date is a moment or, if its text named no time zone, what some clock shows.
type Date struct {
	time  time.Time // as if in UTC, unless zoned
	zoned bool
}

// Instant returns the moment that d stands for, if that is the same in every zone.
func (d Date) Instant() (t time.Time, ok bool) {
	if !d.zoned {
		return time.Time{}, false
	}
	return d.time, true
}

// In returns the moments that d can stand for, earliest first, if its writer
// is in one of the zones.
//
// An hour that the clocks repeat gives two. A time that they skip gives the
// earlier of its two readings, since renewing early does no harm.
func (d Date) In(zones ...*time.Location) []time.Time {
	if d.zoned {
		return []time.Time{d.time}
	}
	var readings []time.Time
	for _, zone := range zones {
		before, validBefore := d.withOffsetAt(zone, -24*time.Hour)
		after, validAfter := d.withOffsetAt(zone, 24*time.Hour)
		if validBefore {
			readings = append(readings, before)
		}
		if validAfter || !validBefore {
			readings = append(readings, after)
		}
	}
	slices.SortFunc(readings, time.Time.Compare)
	return slices.CompactFunc(readings, time.Time.Equal)
}

// withOffsetAt reads d with the offset that zone has some time away from it,
// and reports whether that offset is in force at the result.
func (d Date) withOffsetAt(zone *time.Location, away time.Duration) (time.Time, bool) {
	_, offset := d.time.Add(away).In(zone).Zone()
	reading := d.time.Add(-time.Duration(offset) * time.Second)
	_, actual := reading.In(zone).Zone()
	return reading, actual == offset
}

// Next returns the first of the readings that is after now, or else the last.
// It is zero if there is none.
func Next(readings []time.Time, now time.Time) (next time.Time) {
	for _, next = range readings {
		if next.After(now) {
			break
		}
	}
	return next
}
