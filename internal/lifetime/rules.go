package lifetime

import "time"

// Rules are a Renewer's settings.
type Rules struct {
	Buffer  time.Duration // renew this long before expiry, but not before half the lifetime
	Jitter  time.Duration // renew up to this much earlier
	Assumed time.Duration // the lifetime of a token that states none
}

// DefaultRules returns the Rules of a Renewer with no options.
func DefaultRules() Rules { return Rules{Buffer: 20 * time.Minute, Assumed: 10 * time.Minute} }
