package tokensource_test

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/tokensource"
)

// A behaviour is how the simulated issuer answers.
type behaviour int

const (
	healthy behaviour = iota
	down
	throttling
	loggedOut
	misconfigured
	hanging         // until its context ends
	ignoringContext // hanging, whatever its context says
	panicking
	behaviours
)

// simMarker begins each simulated token, and so gives away any that leaks.
const simMarker = "eyJzaW11bGF0ZWQi"

type callerKey struct{}

// A simIssuer is the Source and the server of one simulation, and its clocks.
type simIssuer struct {
	w        *world
	lifetime time.Duration
	latency  time.Duration
	omits    bool // the expiry
	repeats  bool // a token, until a fifth of it is left
	leases   bool // a token is extended in place for as long as it lives

	mu        sync.Mutex
	behaviour behaviour
	slept     time.Duration        // true time that the monotonic clock missed
	live      map[string]time.Time // true expiries, less those revoked
	ends      map[string]time.Time // all true expiries
	latest    string
	running   int
}

// trueNow needs mu held.
func (s *simIssuer) trueNow() time.Time { return time.Now().Add(s.slept) }

func (s *simIssuer) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *simIssuer) Token(ctx context.Context) (token, error) {
	var m behaviour
	s.change(func() {
		assert.Zero(s.w.t, s.running, "one fetch at a time")
		m, s.running = s.behaviour, s.running+1
	})
	deadline, _ := ctx.Deadline()
	assert.Equal(s.w.t, time.Minute, time.Until(deadline), "a fetch has a minute")
	assert.Nil(s.w.t, ctx.Value(callerKey{}), "a fetch carries nothing of a caller's")

	latency := s.latency
	if m == hanging || m == ignoringContext {
		latency = time.Hour
	}
	select {
	case <-ctx.Done():
	case <-time.After(latency):
	}
	s.change(func() { s.running-- })

	leak := fmt.Errorf("the issuer echoed %s.refresh", simMarker)
	switch {
	case m == ignoringContext:
		time.Sleep(5 * time.Minute)
		return token{Value: "from an abandoned fetch"}, nil
	case ctx.Err() != nil:
		return token{}, ctx.Err()
	case m == down:
		return token{}, leak
	case m == throttling:
		return token{}, tokensource.RetryAfter(leak, 20*time.Second)
	case m == loggedOut:
		return token{}, &tokensource.ExpiredTokenError{Err: leak, Hint: "log in"}
	case m == misconfigured:
		return token{}, tokensource.Permanent(leak)
	case m == panicking:
		panic(leak)
	}
	return s.issue(), nil
}

func (s *simIssuer) issue() token {
	s.mu.Lock()
	defer s.mu.Unlock()
	if left := s.live[s.latest].Sub(s.trueNow()); !s.repeats || left <= s.lifetime/5 {
		if !s.leases || left <= 0 {
			s.latest = fmt.Sprintf("%s.%d", simMarker, len(s.ends))
		}
		s.live[s.latest] = s.trueNow().Add(s.lifetime)
		s.ends[s.latest] = s.live[s.latest]
	}
	tok := token{Value: s.latest, Leased: s.leases}
	if !s.omits {
		tok.Expiry = s.w.WallNow().Add(s.ends[s.latest].Sub(s.trueNow()))
		tok.IssuedAt = tok.Expiry.Add(-s.lifetime)
	}
	return tok
}

// left returns how much of tok truly remains, revoked or not.
func (s *simIssuer) left(tok token) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ends[tok.Value].Sub(s.trueNow())
}

func (s *simIssuer) serve(tok token) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trueNow().Before(s.live[tok.Value]) {
		return nil
	}
	return tokensource.Refused(fmt.Errorf("%s has expired", tok.Value))
}
