// Package lifetime works out when a token expires and when to renew it, as
// pure functions of what its source said and the time.
package lifetime

import (
	"time"

	"github.com/credfresh/credfresh/internal/jwt"
)

const (
	// MaxMargin is how long before its expiry a token stops being handed out,
	// so that a request that carries it still arrives in time.
	MaxMargin = 10 * time.Second

	shortest     = 100 * time.Millisecond     // no token is worth holding for less, nor renewed sooner
	earliestHint = time.Second                // keeps a wrong hint from causing a tight loop
	longest      = 100 * 365 * 24 * time.Hour // keeps "expires in 9999" from overflowing
)

// A Claim is what a source said about a token. Any field may be zero.
type Claim struct {
	Expiry   time.Time
	IssuedAt time.Time
	RenewAt  time.Time
	Assumed  bool   // Expiry is a guess
	Text     string // the token itself, which may be a JWT
}

// A Plan is the timetable of one token, on this machine's clocks.
type Plan struct {
	Renew    Instant // when to ask for the next token; never after Cutoff
	Cutoff   Instant // when to stop handing this one out
	End      Instant // when it expires
	Lifetime time.Duration
	Assumed  bool

	stated time.Time // the expiry as the source gave it
}

// Make plans for a token that arrived at now. If the same token was seen
// before, prev is the plan made then. draw, in [0, 1), picks the jitter.
func Make(now Instant, c Claim, prev *Plan, rules Rules, draw float64) Plan {
	p, left := measure(now, c, rules)
	if prev != nil && !prev.Assumed && !p.Assumed {
		p.Lifetime, draw = prev.Lifetime, 0
		left = prev.leftOnRepeat(now, p.stated)
	}
	left = max(left, -longest)

	wait := left - max(min(rules.Buffer, p.Lifetime/2), 2*p.Margin())
	if wait <= 0 {
		wait = left / 2
	}
	if !c.RenewAt.IsZero() {
		wait = min(wait, hinted(now, c, p, left))
	}
	wait -= time.Duration(draw * float64(min(rules.Jitter, wait/2)))

	usable := left - p.Margin()
	p.Renew, p.Cutoff, p.End = now.Add(min(max(wait, shortest), usable)), now.Add(usable), now.Add(left)
	return p
}

// leftOnRepeat returns what is left of p's token, which its source has just
// given again with the stated expiry.
func (p Plan) leftOnRepeat(now Instant, stated time.Time) time.Duration {
	claimed, counted := stated.Sub(now.Wall()), p.End.mono.Sub(now.mono)
	// A date that stands still, or a countdown that has kept running, outranks
	// a wall clock that has since been corrected. A countdown begun anew does not.
	keptRunning := claimed <= counted+p.Rounding() && claimed < p.Lifetime-p.Rounding()
	if stated.Equal(p.stated) || keptRunning {
		return min(claimed, counted)
	}
	return min(claimed, now.Until(p.End))
}

// measure finds the token's lifetime and what is left of it. A lifetime is
// only ever the difference of two times from one clock.
func measure(now Instant, c Claim, rules Rules) (p Plan, left time.Duration) {
	claims := jwt.Read(c.Text)
	exp, iat := claims.Expiry, claims.IssuedAt
	switch {
	case !c.Expiry.IsZero() && !c.Assumed:
		p.stated, p.Lifetime = c.Expiry.Round(0), span(c.IssuedAt, c.Expiry)
		if p.Lifetime == 0 {
			p.Lifetime = span(iat, exp)
		}
	case !exp.IsZero():
		p.stated, p.Lifetime = exp, span(iat, exp)
	default:
		p.Assumed, p.Lifetime = true, rules.Assumed
		// A guess that has all but run out says nothing about a token that is still on offer.
		if guess := span(now.Wall(), c.Expiry); guess > time.Second {
			p.Lifetime = guess
		}
		p.Lifetime = min(max(p.Lifetime, 2*shortest), longest)
		return p, p.Lifetime
	}
	if p.Lifetime == 0 {
		p.Lifetime = span(now.Wall(), p.stated)
	}
	return p, min(p.stated.Sub(now.Wall()), p.Lifetime)
}

// hinted returns how long the issuer's hint says to wait.
func hinted(now Instant, c Claim, p Plan, left time.Duration) time.Duration {
	wait := c.RenewAt.Sub(now.Wall())
	if p.stated.Equal(c.Expiry) && !p.Assumed {
		wait = left - span(c.RenewAt, c.Expiry) // both are on the issuer's clock
	}
	if wait <= 0 {
		return left / 2
	}
	return max(wait, earliestHint)
}

// span returns to - from, or zero if either is unknown or they are out of order.
func span(from, to time.Time) time.Duration {
	if from.IsZero() || to.IsZero() {
		return 0
	}
	return min(max(to.Round(0).Sub(from), 0), longest)
}

// Margin returns the time between Cutoff and End.
func (p Plan) Margin() time.Duration { return min(MaxMargin, p.Lifetime/10) }

// Worthwhile reports whether enough of the token is left at now to hand it out.
func (p Plan) Worthwhile(now Instant) bool { return now.Until(p.Cutoff) >= shortest }

// EndsWith reports whether both plans end at one moment, give or take the
// rounding of a countdown.
func (p Plan) EndsWith(other Plan) bool {
	return p.End.Until(other.End).Abs() <= p.Rounding()
}

// Outlasts reports whether p ends after other, by more than a countdown's rounding.
func (p Plan) Outlasts(other Plan) bool { return -p.End.Until(other.End) > p.Rounding() }

// Rounding returns how far two readings of one countdown may disagree.
func (p Plan) Rounding() time.Duration { return min(2*time.Second, p.Lifetime/4) }

// Expiry returns End as a date: the source's own, unless that was corrected.
func (p Plan) Expiry() time.Time {
	end := p.End.Wall()
	if end.Equal(p.stated) {
		return p.stated
	}
	return end
}
