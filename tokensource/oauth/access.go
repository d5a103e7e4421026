package oauth

import (
	"context"
	"time"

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

	cached bool // it came from the store, and not from this fetch's own refresh
}

func (a access) token(hint string) tokensource.Token[string] {
	token := tokensource.Token[string]{Value: a.Token, Expiry: a.Expiry, RenewAt: a.RenewAt, Cached: a.cached, Hint: hint}
	if !a.Expiry.IsZero() {
		token.IssuedAt = a.FetchedAt
	}
	return token
}

// A stage is how far a token is through its life.
type stage int

const (
	fresh         stage = iota
	due                 // a Renewer would renew it
	nearlyExpired       // a Renewer's last attempt is at hand
	expired             // a Renewer would not hand it out
)

// stage places a on the timetable that a Renewer made when it was fetched.
func (a access) stage(ctx context.Context) stage {
	now := time.Now()
	token, usableUntil := tokensource.Schedule(ctx, a.token(""), a.FetchedAt)
	switch left, margin := usableUntil.Sub(now), token.Expiry.Sub(usableUntil); {
	case left <= 0, a.FetchedAt.After(now.Add(clockSlack)):
		return expired
	case left <= 2*margin:
		return nearlyExpired
	case !now.Before(token.RenewAt):
		return due
	default:
		return fresh
	}
}
