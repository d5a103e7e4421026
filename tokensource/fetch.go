package tokensource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/credfresh/credfresh/internal/fetchlog"
	"github.com/credfresh/credfresh/internal/lifetime"
	"github.com/credfresh/credfresh/internal/secondhand"
)

// A flight is a running fetch.
type flight struct {
	began      lifetime.Instant
	cancel     context.CancelFunc
	done       chan struct{} // closed once the Source has returned or been abandoned
	secondHand atomic.Bool   // the Source answered from a store

	// Renewer.mu covers these.
	provoked  bool // a refusal started it
	replacing bool // a refusal is waiting on it
}

// startFetch needs mu held and no fetch running.
func (r *Renewer[T]) startFetch(now lifetime.Instant) {
	ctx, cancel := context.WithTimeout(context.Background(), r.fetchTimeout)
	f := &flight{began: now, cancel: cancel, done: make(chan struct{})}
	ctx = secondhand.Watch(lifetime.WithRules(fetchlog.With(ctx, r.log()), r.rules), &f.secondHand)
	r.flight = f
	go func() {
		got := r.ask(ctx)
		cancel()
		close(f.done)

		r.mu.Lock()
		n := r.land(f, got, r.now())
		wake := r.takeListeners()
		r.mu.Unlock()

		// In this order, a caller that waited finds the event already logged.
		r.announce(n)
		wake()
	}()
}

// An answer is the outcome of one call to the Source.
type answer[T any] struct {
	token   Token[T]
	failure *failure
}

// ask calls the Source, and survives one that panics or hangs.
func (r *Renewer[T]) ask(ctx context.Context) answer[T] {
	secret := ""
	if held := r.held.Load(); held != nil {
		secret = held.token.text()
	}
	answers := make(chan answer[T], 1)
	go func() {
		var got answer[T]
		returned := false
		defer func() {
			if !returned {
				got.failure = classify(crashed(recover()), secret)
			}
			answers <- got
		}()
		token, err := r.source(ctx)
		if err == nil && token.empty() {
			err = Permanent(errors.New("the source returned an empty token"))
		}
		if err != nil {
			got.failure = classify(err, secret)
		}
		got.token, returned = token, true
	}()

	// A Source gets a moment past its deadline to say what held it up.
	deadline, _ := ctx.Deadline()
	abandon := time.NewTimer(time.Until(deadline.Add(min(time.Second, r.fetchTimeout/10))))
	defer abandon.Stop()
	var got answer[T]
	select {
	case got = <-answers:
	case <-abandon.C:
		got.failure = &failure{cause: errors.New("the source is still running")}
	}
	if f := got.failure; f != nil && !time.Now().Before(deadline) {
		f.hung, f.cause = true, fmt.Errorf("timed out after %v: %w", r.fetchTimeout, f.cause)
	}
	return got
}

// crashed describes a panic. Only the runtime's own are quoted, since any
// other value could be the token.
func crashed(value any) error {
	switch value := value.(type) {
	case nil:
		return Permanent(errors.New("the source ended its goroutine"))
	case runtime.Error:
		return Permanent(fmt.Errorf("the source panicked: %w", value))
	default:
		return Permanent(fmt.Errorf("the source panicked with a value of type %T", value))
	}
}

// land records the end of a fetch. It needs mu held.
func (r *Renewer[T]) land(f *flight, got answer[T], now lifetime.Instant) *notice {
	r.flight, r.fetchedAt = nil, now.Mono()
	if r.closed {
		return nil
	}
	var next *grant[T]
	if got.failure == nil {
		next, got.failure = r.appraise(got.token, f.began, now)
	}

	e, warn := Event{Duration: now.Mono().Sub(f.began.Mono())}, false
	switch {
	case got.failure != nil:
		warn = r.addFailure(got.failure, now)
		e.Kind, e.Err = EventFailed, r.fetchError()
	case next.repeated:
		e.Kind = EventRepeated
		r.hold(next)
	default:
		e.Kind, next.replacement = EventRenewed, f.provoked && !f.secondHand.Load()
		r.hold(next)
	}
	if f.replacing && e.Kind != EventRenewed {
		r.restReplacements()
	}
	if held := r.held.Load(); held != nil {
		r.setTimer(held, now)
	}
	return r.note(now, e, warn)
}

// appraise plans for a token that has just arrived, or says why it is no use.
func (r *Renewer[T]) appraise(token Token[T], asked, now lifetime.Instant) (*grant[T], *failure) {
	var prev *lifetime.Plan
	held := r.held.Load()
	if held != nil && held.token.same(token) {
		prev = &held.plan
	}
	plan := lifetime.Make(now, lifetime.Claim{
		Expiry:   token.Expiry,
		IssuedAt: token.IssuedAt,
		RenewAt:  token.RenewAt,
		Assumed:  token.ExpiryAssumed,
		Text:     token.text(),
	}, prev, r.rules, rand.Float64())

	switch dead := !now.Before(plan.End); {
	case dead && prev != nil && token.Expiry.After(now.Wall()):
		return nil, &failure{cause: errPostponed, fatal: true, ended: &ExpiredTokenError{}}
	case dead && plan.Expiry().After(asked.Wall()):
		// A stall or a sleep in mid-fetch says nothing about the login.
		return nil, &failure{cause: errors.New("the token expired while it was being fetched"), answered: true}
	case dead:
		return nil, deadOnArrival(plan.Expiry(), now.Wall(), token.Hint)
	case !plan.Worthwhile(now):
		// Some caches let go of a token only in its last seconds, so this passes.
		return nil, &failure{cause: errors.New("the source returned a token that is about to expire"), answered: true}
	}
	token.Expiry, token.ExpiryAssumed = plan.Expiry(), plan.Assumed
	token.IssuedAt = token.Expiry.Add(-plan.Lifetime)
	token.RenewAt = plan.Renew.Wall().In(token.Expiry.Location())
	next := &grant[T]{token: token, plan: plan, repeated: prev != nil}
	if held != nil && (next.repeated || plan.EndsWith(held.plan)) {
		first := held.plan // a copy, so that the old token can be collected
		next.stalled = cmp.Or(held.stalled, &first)
	}
	return next, nil
}

// hold makes next the token to hand out.
func (r *Renewer[T]) hold(next *grant[T]) {
	// A stated expiry bounds how long a Source can repeat itself. An assumed
	// one does not, so there a repeat must count as a renewal, or an unused
	// Renewer would never go quiet.
	if !next.repeated || next.plan.Assumed {
		r.used.Store(false)
	}
	if !next.repeated || !r.outage.refused {
		r.outage = outage{}
	}
	r.trouble = nil
	r.held.Store(next)
}
