package oauth

import (
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
	"github.com/credfresh/credfresh/tokensource"
)

// clockSlack is how far ahead of this machine's clock a stored token may be
// dated. Beyond that, one of the clocks is wrong and its age is unknown.
const clockSlack = time.Minute

// An access is an access token, with times by the clock of the process that
// fetched it. The zero value is no token.
type access struct {
	Token     string    `json:"token"`
	FetchedAt time.Time `json:"fetched_at"`
	Expiry    time.Time `json:"expiry,omitzero"`
	RenewAt   time.Time `json:"renew_at,omitzero"`
}

func (a access) token(hint string) tokensource.Token[string] {
	token := tokensource.Token[string]{Value: a.Token, Expiry: a.Expiry, RenewAt: a.RenewAt, Hint: hint}
	if !a.Expiry.IsZero() {
		token.IssuedAt = a.FetchedAt
	}
	return token
}

// A stage is how far a token is through its life.
type stage int

const (
	fresh     stage = iota
	due             // a Renewer would renew it
	nearlyOut       // a Renewer's last attempt is at hand
	out             // a Renewer would not hand it out
)

// stage places a on the timetable that a Renewer made when it was fetched.
func (a access) stage(rules lifetime.Rules) stage {
	now := lifetime.Now()
	age := now.Wall().Sub(a.FetchedAt)
	if a.Token == "" || age < -clockSlack {
		return out
	}
	claim := lifetime.Claim{Expiry: a.Expiry, IssuedAt: a.FetchedAt, RenewAt: a.RenewAt, Text: a.Token}
	plan := lifetime.Make(now.Jump(-age), claim, nil, rules, 0)
	switch left := plan.Cutoff.Wall().Sub(now.Wall()); {
	case left <= 0:
		return out
	case left <= 2*plan.Margin():
		return nearlyOut
	case !now.Wall().Before(plan.Renew.Wall()):
		return due
	default:
		return fresh
	}
}
