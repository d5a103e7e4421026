// Package tokentest provides a scriptable issuer and API, for testing code
// that must outlive its tokens. [RunConformance] tests an adapter of your own,
// and [RunSourceConformance] a Source.
//
// None of it uses the network, so it all works in the virtual time of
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

	// MaxLease, if set, makes each token a lease, as Vault's are. A fetch
	// extends it to Lifetime from then, and gives a new one once that would
	// take it past this age.
	MaxLease time.Duration
}

// An Issuer is a [tokensource.Source] whose tokens an [API] accepts until they
// expire or are revoked. It is safe for concurrent use.
type Issuer struct {
	parent *Issuer     // nil unless it is a tenant
	mu     *sync.Mutex // shared with its tenants; covers the rest

	script  *Script // nil in a tenant that follows its parent's
	outages []outage
	ended   bool // the login is over
	tenants map[string]*Issuer

	latest *issued
	// These take in its tenants' too.
	tokens        map[string]*issued
	fetches       []time.Time
	running, peak int
}

// tokenPrefix begins each token, and so gives away any that leaks.
const tokenPrefix = "tokentest."

type outage struct{ from, to time.Time }

type issued struct {
	value            string
	issuedAt, expiry time.Time // expiry is zero once it is revoked
}

// NewIssuer returns an Issuer that follows script.
func NewIssuer(script Script) *Issuer {
	return &Issuer{mu: new(sync.Mutex), script: &script, tokens: map[string]*issued{}}
}

// Tenant returns the named tenant of i, the same one each time, for a
// [tokensource.Group]. It has tokens of its own.
//
// What happens to i happens to its tenants: its script, outages, revocations
// and logouts. What happens to a tenant leaves the others alone. An [API] for i
// accepts every tenant's tokens, and i's counts take in every tenant's fetches.
func (i *Issuer) Tenant(name string) *Issuer {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.tenants == nil {
		i.tenants = map[string]*Issuer{}
	}
	if i.tenants[name] == nil {
		i.tenants[name] = &Issuer{parent: i, mu: i.mu, tokens: map[string]*issued{}}
	}
	return i.tenants[name]
}

// lineage yields i and then those that it is a tenant of.
func (i *Issuer) lineage(yield func(*Issuer) bool) {
	for i != nil && yield(i) {
		i = i.parent
	}
}

func (i *Issuer) currentScript() Script {
	for i.script == nil {
		i = i.parent
	}
	return *i.script
}

// Token issues a token, after the script's latency.
func (i *Issuer) Token(ctx context.Context) (tokensource.Token[string], error) {
	i.mu.Lock()
	for j := range i.lineage {
		j.fetches, j.running, j.peak = append(j.fetches, time.Now()), j.running+1, max(j.peak, j.running+1)
	}
	latency := i.currentScript().Latency
	i.mu.Unlock()

	var err error
	select {
	case <-time.After(latency):
	case <-ctx.Done():
		err = ctx.Err()
	}

	i.mu.Lock()
	defer i.mu.Unlock()
	for j := range i.lineage {
		j.running--
	}
	if err = cmp.Or(err, i.failure(time.Now())); err != nil {
		return tokensource.Token[string]{}, err
	}
	return i.issue(time.Now()), nil
}

// failure returns why a fetch that ends now fails, if it does.
func (i *Issuer) failure(now time.Time) error {
	ended := false
	for j := range i.lineage {
		if slices.ContainsFunc(j.outages, func(o outage) bool { return !now.Before(o.from) && now.Before(o.to) }) {
			return errors.New("503 Service Unavailable")
		}
		ended = ended || j.ended
	}
	if err := i.currentScript().Err; err != nil || !ended {
		return err
	}
	return &tokensource.ExpiredTokenError{Err: errors.New("the login has ended"), Hint: "log in again"}
}

func (i *Issuer) issue(now time.Time) tokensource.Token[string] {
	script := i.currentScript()
	expiry := now.Add(cmp.Or(script.Lifetime, time.Hour))
	switch live := i.latest != nil && now.Before(i.latest.expiry); {
	case live && script.RepeatUntil > 0 && i.latest.expiry.Sub(now) > script.RepeatUntil:
	case live && script.MaxLease > 0 && expiry.Sub(i.latest.issuedAt) <= script.MaxLease:
		i.latest.expiry = expiry
	default:
		i.latest = &issued{tokenPrefix + rand.Text(), now, expiry}
		for j := range i.lineage {
			j.tokens[i.latest.value] = i.latest
		}
	}
	token := tokensource.Token[string]{Value: i.latest.value, Leased: script.MaxLease > 0}
	if !script.OmitExpiry {
		token.Expiry = i.latest.expiry
	}
	return token
}

// String names the credential.
func (i *Issuer) String() string { return "tokentest" }

// SetScript changes how the Issuer behaves from now on.
func (i *Issuer) SetScript(script Script) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.script = &script
}

// Outage makes fetches fail with a transient error for length, beginning after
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
	for _, token := range i.tokens {
		token.expiry = time.Time{}
	}
	clear(i.tokens)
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

// PeakFetches returns the most calls to [Issuer.Token] that have run at once.
func (i *Issuer) PeakFetches() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.peak
}

func (i *Issuer) valid(token string) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.tokens[token] != nil && time.Now().Before(i.tokens[token].expiry)
}
