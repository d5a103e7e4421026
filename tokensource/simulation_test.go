package tokensource_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/tokensource"
)

var seeds = flag.Int("seeds", 100, "how many seeds TestSimulation runs")

// TestSimulation mixes every kind of fault over many callers, and checks the
// Renewer's promises on each call. A seed fixes the faults and the callers,
// though not the backoff's jitter or the order of goroutines.
func TestSimulation(t *testing.T) {
	for seed := range *seeds {
		virtual(t, strconv.Itoa(seed), func(t *testing.T) { simulate(t, uint64(seed)) })
	}
}

const (
	retryBudget  = 30 * time.Second
	longestFetch = time.Minute + time.Second
)

type simulation struct {
	*world
	sim   *simIssuer
	grace time.Duration

	close  func() error // the Renewer, or its Group
	forget func()

	sleeps   bool        // the wall clock moves by sleep; otherwise, by correction
	jumped   atomic.Bool // it has moved
	hadToken atomic.Bool
	closed   atomic.Bool
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// upTo returns a random time so fine that no two things happen at once.
func upTo(rng *rand.Rand, d time.Duration) time.Duration { return time.Duration(rng.Int64N(int64(d))) }

func simulate(t *testing.T, seed uint64) {
	rng := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{grace: pick(rng, 0, 0, 5*time.Minute), sleeps: rng.IntN(2) == 0, sim: &simIssuer{
		lifetime:  pick(rng, 2*time.Minute, 15*time.Minute, time.Hour),
		latency:   pick(rng, 0, 50*time.Millisecond, 2*time.Second),
		omits:     rng.IntN(5) == 0,
		repeats:   rng.IntN(3) == 0,
		leases:    rng.IntN(4) == 0,
		behaviour: pick(rng, healthy, healthy, behaviour(rng.IntN(int(behaviours)))),
		live:      map[string]time.Time{},
		ends:      map[string]time.Time{},
	}}
	s.world = &world{t: t, start: time.Now()}
	s.sim.w = s.world
	src, opts := s.wire(s.sim.Token, tokensource.WithGrace(s.grace), tokensource.WithObserver(s.checkEvent))
	if rng.IntN(3) == 0 {
		group := tokensource.NewGroup(func(string) tokensource.Source[string] { return src }, append(opts, tokensource.WithName("test"))...)
		s.Renewer, s.close, s.forget = group.Renewer("login"), group.Close, func() { group.Forget("login") }
	} else {
		s.Renewer = tokensource.New(src, opts...)
		s.close, s.forget = s.Close, func() {}
	}
	defer func() { assert.NoError(t, s.close()) }()

	span := 6 * s.sim.lifetime
	running := func() bool { return time.Since(s.start) < span }
	var wg sync.WaitGroup
	for caller := range 1 + rng.Uint64N(12) {
		wg.Go(func() {
			for rng := rand.New(rand.NewPCG(seed, 1+caller)); running(); time.Sleep(upTo(rng, s.sim.lifetime/4)) {
				pick(rng, s.act, s.act, s.act, s.act, s.actInSteps)(rng)
			}
		})
	}
	if rng.IntN(3) == 0 {
		wg.Go(func() { s.watchFor(span, rand.New(rand.NewPCG(seed, 100))) })
	}
	for ; running(); time.Sleep(upTo(rng, s.sim.lifetime/2)) {
		s.disturb(rng)
	}
	wg.Wait()

	s.sim.change(func() { s.sim.behaviour = healthy })
	pass(6 * time.Minute) // for abandoned fetches to end
	if !s.closed.Load() {
		assert.NoError(t, s.Do(t.Context(), func(_ context.Context, tok token) error { return s.sim.serve(tok) }),
			"calls succeed once the cause is gone")
	}
	assert.NotContains(t, strings.Join(s.lines(), ""), simMarker)
	fetches := s.fetches()
	for i := 40; i < len(fetches); i++ {
		assert.GreaterOrEqual(t, fetches[i]-fetches[i-40], time.Minute, "no storm of fetches")
	}
}

// disturb brings about one fault, or ends one.
func (s *simulation) disturb(rng *rand.Rand) {
	if time.Since(s.start) == 0 {
		return
	}
	switch n := rng.IntN(100); {
	case n < 35:
		s.sim.change(func() { s.sim.behaviour = healthy })
	case n < 38:
		s.forget()
	case n < 70:
		s.sim.change(func() { s.sim.behaviour = behaviour(rng.IntN(int(behaviours))) })
	case n < 85:
		s.sim.change(func() { clear(s.sim.live) })
	case n < 99:
		// A sleep that a correction undoes is hidden from both clocks, so a run has only one of the two.
		d := upTo(rng, 2*s.sim.lifetime)
		s.jumped.Store(true)
		if s.sleeps {
			s.sim.change(func() { s.sim.slept += d; s.Jump(d) })
		} else {
			s.Jump(d - s.sim.lifetime)
		}
	default:
		s.closed.Store(true)
		assert.NoError(s.t, s.close())
	}
}

// act makes one call as a user would, and checks how it went.
func (s *simulation) act(rng *rand.Rand) {
	patience := pick(rng, 24*time.Hour, 24*time.Hour, 1+upTo(rng, time.Minute))
	ctx, cancel := context.WithTimeout(context.WithValue(s.t.Context(), callerKey{}, true), patience)
	defer cancel()

	began, hadToken, before := time.Now(), s.hadToken.Load(), s.Status()
	var waited time.Duration // for the first token
	var tried []token
	err := s.Do(ctx, func(_ context.Context, tok token) error {
		if tried = append(tried, tok); len(tried) == 1 {
			waited = time.Since(began)
		}
		s.checkToken(tok)
		return s.sim.serve(tok)
	})
	took := time.Since(began)

	assert.LessOrEqual(s.t, took, patience, "every wait ends with the caller's context")
	assert.LessOrEqual(s.t, took, 3*(max(retryBudget, s.grace)+longestFetch), "it gives up")
	if !s.hadToken.Load() {
		assert.LessOrEqual(s.t, took, retryBudget+longestFetch, "no grace for what never worked")
	}
	if before.Expiry.Sub(began) > 11*time.Second && !s.jumped.Load() {
		assert.NotEmpty(s.t, tried, "a usable token is not discarded: %v", err)
		assert.Zero(s.t, waited, "nobody waits while a usable token is held")
	}
	assert.LessOrEqual(s.t, len(tried), 3, "a token at hand, and one replacement")
	for i := 1; i < len(tried); i++ {
		s.checkNewer(tried[i-1], tried[i])
	}
	if err != nil {
		s.checkError(ctx, err, hadToken)
	}
}

// actInSteps makes one Call to a server that does not say why it refuses.
func (s *simulation) actInSteps(rng *rand.Rand) {
	ctx, hadToken := s.t.Context(), s.hadToken.Load()
	call, err := s.Begin(ctx)
	if err != nil {
		s.checkError(ctx, err, hadToken)
		return
	}
	if rng.IntN(4) == 0 {
		if next, err := s.Renew(ctx, call.Token()); err == nil {
			s.checkToken(next)
		}
	}

	began := time.Now()
	for again := true; again; {
		tok, result := call.Token(), error(nil)
		if s.sim.serve(tok) != nil {
			result = tokensource.MaybeRefused(fmt.Errorf("%w to %s", errDenied, tok.Value))
		}
		if again, err = call.Report(ctx, result); again {
			s.checkToken(call.Token())
			s.checkNewer(tok, call.Token())
		}
	}
	assert.LessOrEqual(s.t, time.Since(began), 3*longestFetch, "MaybeRefused has no grace and no retry budget")
	if err != nil && !s.closed.Load() {
		assert.ErrorIs(s.t, err, errDenied)
		assert.False(s.t, tokensource.IsOutage(err), "an outage does not displace it")
		assert.NotContains(s.t, causes(s.t, err), simMarker)
	}
}

// watchFor runs a Watch whose loop is sometimes slow.
func (s *simulation) watchFor(d time.Duration, rng *rand.Rand) {
	ctx, cancel := context.WithTimeout(s.t.Context(), d)
	defer cancel()
	var last token
	var lastErr error
	for tok, err := range s.Watch(ctx) {
		if err != nil {
			assert.NoError(s.t, lastErr, "one error for each spell")
			s.checkError(ctx, err, last.Value != "")
		} else if s.checkToken(tok); lastErr == nil {
			s.checkNewer(last, tok)
		}
		last, lastErr = tok, err
		time.Sleep(pick(rng, 0, 0, upTo(rng, s.sim.lifetime)))
	}
	assert.True(s.t, ctx.Err() != nil || s.closed.Load(), "Watch goes on through any failure")
}

func (s *simulation) checkNewer(old, next token) {
	if old.Value == next.Value {
		assert.True(s.t, s.sim.leases && next.Expiry.After(old.Expiry), "it is another token, or an extended lease")
	}
}

func (s *simulation) checkToken(tok token) {
	s.hadToken.Store(true)
	assert.Contains(s.t, tok.Value, simMarker, "an abandoned fetch's answer is dropped")
	assert.NotZero(s.t, tok.Expiry)
	assert.Equal(s.t, s.sim.omits, tok.ExpiryAssumed)
	if !tok.ExpiryAssumed {
		assert.Greater(s.t, s.sim.left(tok), 10*time.Second, "no clock keeps a dead token")
	}
}

func (s *simulation) checkError(ctx context.Context, err error, hadToken bool) {
	assert.NotContains(s.t, causes(s.t, err), simMarker)
	if errors.Is(err, context.DeadlineExceeded) {
		assert.Error(s.t, ctx.Err(), "a fetch's timeout is not the caller's")
		return
	}
	assert.Implements(s.t, (*interface{ NonRetriable() })(nil), err)
	assert.ErrorContains(s.t, err, "test login: ")
	if hadToken && !s.closed.Load() {
		assert.ErrorIs(s.t, err, tokensource.ErrExpiredToken)
	}
}

func (s *simulation) checkEvent(e tokensource.Event) {
	switch e.Kind {
	case tokensource.EventRenewed:
		if lifetime := s.sim.lifetime; !s.sim.omits && !s.sim.repeats {
			assert.Equal(s.t, min(20*time.Minute, lifetime/2), e.Status.Expiry.Sub(e.Status.RenewAt))
		}
	case tokensource.EventRepeated:
		assert.NoError(s.t, e.Status.LastError, "the same token back is normal")
	default:
		if e.Err != nil {
			assert.NotContains(s.t, e.Err.Error(), simMarker)
		}
	}
}
