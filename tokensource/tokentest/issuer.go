// Package tokentest provides a scriptable issuer and API, for testing code
// that must outlive its tokens.
//
// Neither uses the network, so both work in the virtual time of
// [testing/synctest], where a twelve-hour job takes milliseconds.
package tokentest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

// A Script says how an [Issuer] behaves. The zero Script issues a new
// one-hour token at once.
type Script struct {
	Lifetime    time.Duration // of each token; zero means an hour
	Latency     time.Duration // of each fetch
	OmitExpiry  bool          // tokens expire all the same, but do not say when
	RepeatUntil time.Duration // if set, a token is repeated until only this much of it is left, as az does
	Err         error         // if set, every fetch fails with it
}

// An Issuer is a [tokensource.Source] whose tokens an [API] accepts until they
// expire or are revoked. It is safe for concurrent use.
type Issuer struct {
	mu      sync.Mutex
	script  Script
	outages []outage
	ended   bool                 // the login is over
	live    map[string]time.Time // the expiry of each token that is not revoked
	latest  string
	fetches []time.Time
}

type outage struct{ from, to time.Time }

// NewIssuer returns an Issuer that follows script.
func NewIssuer(script Script) *Issuer {
	return &Issuer{script: script, live: map[string]time.Time{}}
}

// Token issues a token, after the script's latency.
func (i *Issuer) Token(ctx context.Context) (tokensource.Token[string], error) {
	i.mu.Lock()
	i.fetches = append(i.fetches, time.Now())
	latency := i.script.Latency
	i.mu.Unlock()

	select {
	case <-time.After(latency):
		return i.issue(time.Now())
	case <-ctx.Done():
		return tokensource.Token[string]{}, ctx.Err()
	}
}

func (i *Issuer) issue(now time.Time) (token tokensource.Token[string], err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	switch {
	case slices.ContainsFunc(i.outages, func(o outage) bool { return !now.Before(o.from) && now.Before(o.to) }):
		return token, errors.New("503 Service Unavailable")
	case i.script.Err != nil:
		return token, i.script.Err
	case i.ended:
		return token, &tokensource.ExpiredTokenError{Err: errors.New("the login has ended"), Hint: "log in again"}
	}
	if i.script.RepeatUntil == 0 || i.live[i.latest].Sub(now) <= i.script.RepeatUntil {
		i.latest = "tokentest." + rand.Text()
		i.live[i.latest] = now.Add(cmp.Or(i.script.Lifetime, time.Hour))
	}
	token.Value = i.latest
	if !i.script.OmitExpiry {
		token.Expiry = i.live[i.latest]
	}
	return token, nil
}

// String names the credential.
func (i *Issuer) String() string { return "tokentest" }

// SetScript changes how the Issuer behaves from now on.
func (i *Issuer) SetScript(script Script) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.script = script
}

// Outage makes fetches fail with a passing error for length, beginning after
// the given time from now.
func (i *Issuer) Outage(after, length time.Duration) {
	i.mu.Lock()
	defer i.mu.Unlock()
	from := time.Now().Add(after)
	i.outages = append(i.outages, outage{from, from.Add(length)})
}

// Revoke kills every token issued so far. New ones can still be had.
func (i *Issuer) Revoke() {
	i.mu.Lock()
	defer i.mu.Unlock()
	clear(i.live)
}

// LogOut makes fetches fail with a [*tokensource.ExpiredTokenError] until
// [Issuer.LogIn]. Tokens already issued work until they expire.
func (i *Issuer) LogOut() { i.setEnded(true) }

// LogIn undoes [Issuer.LogOut].
func (i *Issuer) LogIn() { i.setEnded(false) }

func (i *Issuer) setEnded(ended bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.ended = ended
}

// Fetches returns when each call to [Issuer.Token] began.
func (i *Issuer) Fetches() []time.Time {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.fetches)
}

func (i *Issuer) valid(token string) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return time.Now().Before(i.live[token])
}
