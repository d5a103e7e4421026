package date

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	year = 365 * 24 * 60 * 60 // seconds

	// longestLifetime, some 68 years, stands for anything longer.
	longestLifetime = math.MaxInt32
)

// ErrNegative is the error of a lifetime below zero.
var ErrNegative = errors.New("is not a positive number of seconds: it is negative")

var errNotALifetime = errors.New("is not a positive number of seconds")

// Lifetime reads a field such as expires_in, which counts from now: a number
// of seconds, which may be quoted or have a fraction, or a duration such as
// "3600s". Zero means unknown, and is what empty text gives.
//
// Some issuers put the date of expiry there, and then it returns the time that
// is left. A number is taken for a date, in seconds or milliseconds since 1970,
// unless that lies over a year back: so 50 years are still a lifetime. If the
// date has passed the lifetime is unknown, as either clock may be wrong.
func Lifetime(text string, now time.Time) (time.Duration, error) {
	if text = trim(text); text == "" {
		return 0, nil
	}
	if d, err := time.ParseDuration(strings.ToLower(text)); err == nil {
		return fromSeconds(d.Seconds(), now)
	}
	if n, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(n) {
		return fromSeconds(n, now)
	}
	if d, err := Parse(text); err == nil && d.zoned {
		return until(d.time, now), nil
	}
	return 0, errNotALifetime
}

func fromSeconds(n float64, now time.Time) (time.Duration, error) {
	// The floor is for a machine whose clock was never set.
	earliestDate := float64(max(now.Unix()-year, 25*year))
	switch {
	case n < 0:
		return 0, ErrNegative
	case n < earliestDate:
		return time.Duration(min(n, longestLifetime) * float64(time.Second)), nil
	case n < 1000*earliestDate:
		n *= 1000
	}
	const farOff = 1e15 // milliseconds, well inside an int64
	return until(time.UnixMilli(int64(min(n, farOff))), now), nil
}

func until(expiry, now time.Time) time.Duration {
	return min(max(expiry.Sub(now), 0), longestLifetime*time.Second)
}
