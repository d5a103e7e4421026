package tokensource_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/internal/fakecloud/busy"
	"github.com/credfresh/credfresh/tokensource"
)

// TestSimulationOfAGroup puts a Group through crowds of new keys that work, hang,
// fail or are unknown, at an issuer with random limits, and checks that its
// regular tenants never notice. A seed fixes the issuer and the crowds, though
// not the order of the queue.
func TestSimulationOfAGroup(t *testing.T) {
	t.Parallel()
	for seed := range *seeds / 10 {
		virtual(t, strconv.Itoa(seed), func(t *testing.T) { simulateGroup(t, rand.New(rand.NewPCG(uint64(seed), 0))) })
	}
}

// Each kind of key has a range of its own, in the order of keyFaults.
const keysOfAKind = 1_000_000

var keyFaults = []error{nil, busy.ErrHangs, busy.ErrUnknown, busy.ErrUnavailable}

func simulateGroup(t *testing.T, rng *rand.Rand) {
	const lifetime, span = 10 * time.Minute, 12 * time.Minute
	s := busy.Script{
		Lifetime: lifetime,
		Latency:  pick(rng, 10*time.Millisecond, usualLatency, time.Second),
		Uneven:   rng.IntN(2) == 0,
		Cores:    pick(rng, 0, 0, 8),
		Rate:     pick(rng, 0.0, 0, 10, 100),
		Window:   pick(rng, 0, time.Second),
		Pause:    pick(rng, 0, time.Second),
		Fault:    func(key int) error { return keyFaults[key/keysOfAKind] },
	}
	slots, regulars := pick(rng, 0, 0, 0, 8, 64), 20+rng.IntN(100)
	t.Logf("%+v, %d slots, %d regulars", s, slots, regulars)
	g := newService(t, s, tokensource.WithMaxFetches(slots))
	g.serves(0, regulars, 0)

	regular, strangers := g.callers(usualDeadline), g.callers(usualDeadline)
	get := strangers.Get
	strangers.Get = func(ctx context.Context, key int) error {
		err := get(ctx, key)
		checkStranger(t, err, s.Fault(key))
		return err
	}
	next := regulars
	for began := time.Now(); time.Since(began) < span; time.Sleep(upTo(rng, time.Minute)) {
		regular.Spread(0, regulars, time.Minute)
		if rng.IntN(3) == 0 {
			count := 1 + rng.IntN(400)
			strangers.Spread(next+keysOfAKind*rng.IntN(len(keyFaults)), count, pick(rng, 0, upTo(rng, time.Minute)))
			next += count
		}
	}
	tally := regular.Wait()
	assert.Zero(t, tally.LongestWait, "a token in use is renewed in time: %v", tally.Err)
	assert.LessOrEqual(t, strangers.Wait().LongestWait, usualDeadline, "every wait ends with the caller's context")

	counts := g.TakeCounts()
	if slots > 0 {
		assert.LessOrEqual(t, counts.Peak, slots)
	}
	assert.LessOrEqual(t, counts.Peak, 1024)
	assert.LessOrEqual(t, counts.Limited, 100+counts.Calls/4, "it keeps to the issuer's rate: %+v", counts)

	pass(3 * lifetime)
	g.TakeCounts()
	pass(time.Hour)
	assert.Zero(t, g.TakeCounts().Calls, "it goes quiet")
	g.SetScript(busy.Script{Latency: usualLatency})
	assert.Equal(t, usualLatency, g.serves(next, 1, usualDeadline), "a new key is tried at once")
	assert.Equal(t, usualLatency, g.serves(next+1, 8, usualDeadline), "no slot is lost, and no limit lingers")
}

// checkStranger checks what came of the first call for a key with the given fault.
func checkStranger(t *testing.T, err, fault error) {
	switch {
	case err == nil:
		assert.NoError(t, fault)
	case errors.Is(err, context.DeadlineExceeded), tokensource.IsOutage(err):
	default:
		assert.ErrorIs(t, fault, busy.ErrUnknown, "a key gets no other's verdict: %v", err)
		assert.ErrorIs(t, err, busy.ErrUnknown)
	}
}
