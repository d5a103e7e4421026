package tokensource_test

import (
	"context"
	"flag"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// A model is the Renewer as its manual tells it, for an issuer that answers at
// once. It knows nothing of goroutines, timers or backoff.
type model struct {
	lifetime  time.Duration
	loggedOut bool
	issued    time.Time // of the token held; zero if none is
	used      bool      // somebody has asked since then
	fetches   int       // successful ones
}

func (m *model) renewAt() time.Time {
	return m.issued.Add(max(m.lifetime-20*time.Minute, m.lifetime/2))
}

func (m *model) usable(now time.Time) bool {
	return now.Before(m.issued.Add(m.lifetime - min(10*time.Second, m.lifetime/10)))
}

func (m *model) fetch(now time.Time) {
	if !m.loggedOut {
		m.issued, m.used = now, false
		m.fetches++
	}
}

// sleep lets time pass. A token that has been used is renewed on the way.
func (m *model) sleep(until time.Time) {
	if m.used && !m.renewAt().After(until) {
		m.fetch(m.renewAt())
	}
}

// token returns when the token that a caller gets was issued, if it gets one.
func (m *model) token(now time.Time) (issued time.Time, ok bool) {
	if !m.usable(now) {
		m.fetch(now)
	}
	issued, ok, m.used = m.issued, m.usable(now), true
	if ok && !now.Before(m.renewAt()) {
		m.fetch(now) // in the background, after the caller has left
	}
	return issued, ok
}

func TestRenewerMatchesTheModel(t *testing.T) {
	seed := flag.Lookup("rapid.seed").Value
	if seed.String() == "0" {
		require.NoError(t, seed.Set(strconv.FormatUint(1+rand.Uint64N(1<<32), 10)))
		defer func() { require.NoError(t, seed.Set("0")) }()
	}
	t.Logf("repeat this run with -rapid.seed=%s", seed)
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			m := model{lifetime: time.Duration(rapid.IntRange(20, 4*3600).Draw(t, "lifetime")) * time.Second}
			issuer := tokentest.NewIssuer(script{Lifetime: m.lifetime})
			var fetches atomic.Int64
			r := tokensource.New(issuer, tokensource.WithLogger(slog.New(slog.DiscardHandler)),
				tokensource.WithObserver(func(e tokensource.Event) {
					if e.Kind == tokensource.EventRenewed {
						fetches.Add(1)
					}
				}))
			defer r.Close()

			sleep := func(d time.Duration) {
				m.sleep(time.Now().Add(d))
				pass(d)
			}
			ask := func(t *rapid.T) (token, bool) {
				now := time.Now()
				issued, ok := m.token(now)
				got, err := r.Token(context.Background())
				require.Zero(t, time.Since(now))
				if ok {
					require.NoError(t, err)
					require.WithinDuration(t, issued.Add(m.lifetime), got.Expiry, 0)
				} else {
					require.ErrorIs(t, err, tokensource.ErrExpiredToken)
				}
				pass(0)
				return got, ok
			}
			t.Repeat(map[string]func(*rapid.T){
				"sleep": func(t *rapid.T) {
					sleep(m.lifetime * time.Duration(rapid.IntRange(1, 120).Draw(t, "percent")) / 100)
				},
				"ask": func(t *rapid.T) { ask(t) },
				"replace": func(t *rapid.T) {
					sleep(5 * time.Second) // within the limit on replacements
					if _, ok := ask(t); ok && !m.loggedOut {
						old, _ := ask(t)
						next, err := r.Replace(context.Background(), old)
						require.NoError(t, err)
						require.NotEqual(t, old.Value, next.Value)
						m.fetch(time.Now())
						m.used = true
					}
				},
				"log out": func(*rapid.T) { issuer.LogOut(); m.loggedOut = true },
				"log in after the token has run out": func(*rapid.T) {
					sleep(m.lifetime + 5*time.Second)
					issuer.LogIn()
					if m.loggedOut {
						m.loggedOut, m.used = false, false
					}
				},
				"": func(t *rapid.T) { require.Equal(t, m.fetches, int(fetches.Load())) },
			})
		})
	})
}
