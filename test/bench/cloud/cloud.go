// Package cloud is the issuer and the API that every library is measured
// against. It lives in memory: no request reaches a socket.
package cloud

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"
)

// A Script says how a [Cloud] behaves. The zero Script issues a new one-hour
// token at once.
type Script struct {
	Lifetime    time.Duration // of each token; zero means an hour, and less means dead on arrival
	Latency     time.Duration // of each call to the issuer
	OmitExpiry  bool          // tokens expire all the same, but do not say when
	RepeatUntil time.Duration // if set, a token is repeated until only this much of it is left
	Ahead       time.Duration // how far the cloud's clock is ahead of the caller's
	JWT         bool          // tokens are JWTs of 1 KB, not short and opaque

	// Times since [New].
	RevokeAt         time.Duration // if set, the tokens issued before it die then
	DownFrom, DownTo time.Duration // the issuer fails from the one until the other
}

// A Token is the issuer's answer.
type Token struct {
	Value  string
	Expiry time.Time // on the cloud's clock; zero if the script omits it
}

// A Cloud is an issuer, and an API that accepts its live tokens. It is safe
// for concurrent use.
type Cloud struct {
	script Script
	began  time.Time

	mu       sync.Mutex
	grants   map[string]grant
	latest   string
	calls    []time.Duration
	failing  bool
	requests int
}

// A grant is a token's life, on the caller's clock.
type grant struct{ issued, expiry time.Time }

// New returns a Cloud that follows script.
func New(script Script) *Cloud {
	return &Cloud{script: script, began: time.Now(), grants: map[string]grant{}}
}

var errDown = errors.New("503 Service Unavailable")

// Issue calls the issuer.
func (c *Cloud) Issue() (Token, error) {
	time.Sleep(c.script.Latency)
	c.mu.Lock()
	defer c.mu.Unlock()
	now, age := time.Now(), c.Age()
	c.calls = append(c.calls, age)
	if c.failing = c.script.DownFrom <= age && age < c.script.DownTo; c.failing {
		return Token{}, errDown
	}

	if c.script.RepeatUntil == 0 || c.grants[c.latest].expiry.Sub(now) <= c.script.RepeatUntil {
		g := grant{now, now.Add(cmp.Or(c.script.Lifetime, time.Hour)).Truncate(time.Second)}
		if c.latest = fmt.Sprintf("TOKEN%d", len(c.grants)); c.script.JWT {
			c.latest = jwt(c.latest, g.issued.Add(c.script.Ahead), g.expiry.Add(c.script.Ahead))
		}
		c.grants[c.latest] = g
	}
	token := Token{Value: c.latest}
	if !c.script.OmitExpiry {
		token.Expiry = c.grants[c.latest].expiry.Add(c.script.Ahead)
	}
	return token, nil
}

// admit judges one request to the API. A token still works at the very instant
// of its expiry, which virtual time hits exactly and real time never does.
func (c *Cloud) admit(token string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	g, now := c.grants[token], time.Now()
	if at := c.began.Add(c.script.RevokeAt); g.issued.Before(at) && !now.Before(at) {
		return false
	}
	return !now.After(g.expiry)
}

// Age returns the time since [New].
func (c *Cloud) Age() time.Duration { return time.Since(c.began) }

// IssuerCalls returns the [Cloud.Age] at each call to the issuer.
func (c *Cloud) IssuerCalls() []time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls[:len(c.calls):len(c.calls)]
}

// Recovered reports whether the outage is over and the issuer's latest answer
// was a token.
func (c *Cloud) Recovered() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Age() >= c.script.DownTo && !c.failing
}

// Requests returns how many requests the API has had, refused ones included.
func (c *Cloud) Requests() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests
}
