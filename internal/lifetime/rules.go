package lifetime

import (
	"context"
	"time"
)

// Rules are a Renewer's settings.
type Rules struct {
	Buffer  time.Duration // renew this long before expiry, but not before half the lifetime
	Jitter  time.Duration // renew up to this much earlier
	Assumed time.Duration // the lifetime of a token that states none
}

// DefaultRules returns the Rules of a Renewer with no options.
func DefaultRules() Rules { return Rules{Buffer: 20 * time.Minute, Assumed: 10 * time.Minute} }

type rulesKey struct{}

// WithRules returns a context that carries a Renewer's Rules to its Source,
// so that one with a store behind it can tell whether a stored token is due.
func WithRules(ctx context.Context, rules Rules) context.Context {
	return context.WithValue(ctx, rulesKey{}, rules)
}

// RulesFrom returns the Rules of the Renewer that is fetching under ctx, or
// the default ones if there is none.
func RulesFrom(ctx context.Context) Rules {
	if rules, ok := ctx.Value(rulesKey{}).(Rules); ok {
		return rules
	}
	return DefaultRules()
}
