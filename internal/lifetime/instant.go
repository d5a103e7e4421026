package lifetime

import "time"

// An Instant is one moment as read from both of this machine's clocks.
//
// The monotonic clock stops while a laptop sleeps and the wall clock can be
// set back, so a deadline has passed as soon as either says so. The zero
// Instant has always passed.
type Instant struct {
	mono time.Time
	wall int64 // Unix nanoseconds
}

// Now reads both clocks.
func Now() Instant { return At(time.Now()) }

// At returns the Instant that t, a result of [time.Now], stands for.
func At(t time.Time) Instant { return Instant{t, t.UnixNano()} }

// Add returns the Instant d later on both clocks.
func (i Instant) Add(d time.Duration) Instant {
	return Instant{i.mono.Add(d), i.wall + int64(d)}
}

// Jump returns the Instant with its wall clock alone moved by d, as after a
// sleep or a correction.
func (i Instant) Jump(d time.Duration) Instant {
	return Instant{i.mono, i.wall + int64(d)}
}

// Before reports whether both clocks agree that deadline is still to come.
func (i Instant) Before(deadline Instant) bool {
	return i.wall < deadline.wall && i.mono.Before(deadline.mono)
}

// WallAfter reports whether i is still to come at t, by the wall clock alone.
func (i *Instant) WallAfter(t time.Time) bool { return t.UnixNano() < i.wall }

// Until returns the time to deadline on whichever clock reaches it first.
func (i Instant) Until(deadline Instant) time.Duration {
	return min(deadline.mono.Sub(i.mono), time.Duration(deadline.wall-i.wall))
}

// Wall returns the wall clock's reading, for dates.
func (i Instant) Wall() time.Time { return time.Unix(0, i.wall) }

// Mono returns the monotonic clock's reading, for pauses and budgets.
func (i Instant) Mono() time.Time { return i.mono }
