package tokensource_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// tenants is a Group under test, with one issuer behind it.
type tenants struct {
	*tokensource.Group[int, string]
	record
	t      *testing.T
	issuer *tokentest.Issuer
	api    *tokentest.API
	start  time.Time
}

func newTenants(t *testing.T, s script, opts ...tokensource.Option) *tenants {
	g := &tenants{t: t, issuer: tokentest.NewIssuer(s), start: time.Now()}
	g.api = tokentest.NewAPI(g.issuer)
	g.Group = tokensource.NewGroup(func(key int) tokensource.Source[string] { return g.tenant(key) },
		append([]tokensource.Option{tokensource.WithLogger(slog.New(slog.NewTextHandler(&g.record, nil)))}, opts...)...)
	t.Cleanup(func() { require.NoError(t, g.Close()) })
	return g
}

func (g *tenants) tenant(key int) *tokentest.Issuer { return g.issuer.Tenant(strconv.Itoa(key)) }

func (g *tenants) call(key int) error { return g.Renewer(key).Do(g.t.Context(), g.api.Call) }

// fetchesBetween counts those that began from one time since the start to another.
func (g *tenants) fetchesBetween(from, to time.Duration) int {
	return len(slices.DeleteFunc(g.issuer.Fetches(), func(at time.Time) bool { return at.Sub(g.start) < from || at.Sub(g.start) >= to }))
}

var tenantCount = flag.Int("tenants", 1000, "the size of the Group that rides out outages")

func TestGroupRidesOutAnOutageAsOne(t *testing.T) {
	for name, c := range map[string]struct {
		spread, length time.Duration
		hangs          bool
	}{
		"15 minutes":                    {0, 15 * time.Minute, false},
		"25 minutes":                    {0, 25 * time.Minute, false},
		"25 minutes, spread-out tokens": {40 * time.Minute, 25 * time.Minute, false},
		"15 minutes of hanging":         {0, 15 * time.Minute, true},
	} {
		virtual(t, name, func(t *testing.T) {
			const began = 40 * time.Minute
			healthy := script{Latency: 200 * time.Millisecond}
			g, ended := newTenants(t, healthy), began+c.length
			if c.hangs {
				time.AfterFunc(began, func() { g.issuer.SetScript(script{Latency: time.Hour}) })
				time.AfterFunc(ended, func() { g.issuer.SetScript(healthy) })
			} else {
				g.issuer.Outage(began, c.length)
			}

			together(*tenantCount, func(key int) {
				for time.Sleep(c.spread / time.Duration(*tenantCount) * time.Duration(key)); time.Since(g.start) < ended+4*time.Minute; time.Sleep(time.Minute) {
					var err error
					if took := timed(func() { err = g.call(key) }); err != nil {
						assert.Greater(t, c.length, 20*time.Minute, "a short outage costs no request")
						assert.Less(t, time.Since(g.start), ended+6*time.Second, "requests work when the issuer is back")
						assert.LessOrEqual(t, took, 31*time.Second)
						assert.True(t, tokensource.IsOutage(err), "%v", err)
					}
				}
			})
			assert.LessOrEqual(t, g.fetchesBetween(began, ended), 1000)
			assert.LessOrEqual(t, len(g.warnings()), int(c.length.Minutes())+2)
			for at := began + 2*time.Minute; at < ended; at += time.Minute {
				assert.NotZero(t, g.fetchesBetween(at, at+time.Minute+time.Second), "a probe at least once a minute")
			}
		})
	}
}

func TestEveryMemberThatIsDueRenewsWhenTheIssuerIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTenants(t, script{Latency: 200 * time.Millisecond})
		together(300, func(key int) { assert.NoError(t, g.call(key)) })
		g.issuer.Outage(0, 50*time.Minute)
		pass(45 * time.Minute)
		assert.True(t, tokensource.IsOutage(g.Renewer(0).Status().LastError))
		pass(7 * time.Minute)
		for key := range 300 {
			assert.Greater(t, time.Until(g.Renewer(key).Status().Expiry), 55*time.Minute)
		}
	})
}

func TestSmallGroupBacksOffAsOneToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTenants(t, script{})
		together(20, func(key int) { assert.NoError(t, g.call(key)) })
		g.issuer.Outage(0, time.Hour)
		pass(55 * time.Minute)
		assert.Less(t, g.fetchesBetween(time.Minute, time.Hour), 60)
	})
}

func TestKeysThatFailSlowNoOther(t *testing.T) {
	for name, bad := range map[string]script{
		"with a 503":  {Err: errUnavailable},
		"permanently": {Err: errBadScope},
		"by hanging":  {Latency: time.Hour},
	} {
		virtual(t, name, func(t *testing.T) {
			g := newTenants(t, script{Latency: 200 * time.Millisecond})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			for key := range 50 { // they come first, so that nothing else is seen to work
				g.tenant(key).SetScript(bad)
				go func() {
					for range g.Renewer(key).Watch(ctx) {
						continue
					}
				}()
			}
			pass(10 * time.Minute)
			for key := 50; key < 1000; key++ {
				assert.LessOrEqual(t, timed(func() { assert.NoError(t, g.call(key)) }), 200*time.Millisecond, "key %d", key)
			}
			g.tenant(999).Outage(0, time.Second)
			g.tenant(999).Revoke()
			if bad.Latency == 0 {
				assert.NoError(t, g.call(999), "nor its retries")
			}
			assert.LessOrEqual(t, len(g.warnings()), 15)
		})
	}
}

func TestFetchThatACallerWaitsForGoesFirstAndQueuingIsNoTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTenants(t, script{}, tokensource.WithMaxFetches(2), tokensource.WithFetchTimeout(20*time.Second))
		together(100, func(key int) { assert.NoError(t, g.call(key)) })
		g.issuer.SetScript(script{Latency: 10 * time.Second})
		pass(40*time.Minute + time.Second)
		assert.Equal(t, 19*time.Second, timed(func() { assert.NoError(t, g.call(100)) }))
		pass(9 * time.Minute)
		assert.Len(t, g.issuer.Fetches(), 201)
		assert.Empty(t, g.warnings())
		assert.Equal(t, 2, g.issuer.PeakFetches())
	})
}

func TestWindDownActsOnAGroupsOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTenants(t, script{})
		together(300, func(key int) { assert.NoError(t, g.call(key)) })
		g.issuer.Outage(0, 2*time.Hour)
		together(300, func(key int) {
			job, cancel := g.Renewer(key).WindDown(t.Context(), 5*time.Minute)
			defer cancel()
			<-job.Done()
			assert.Equal(t, 55*time.Minute, time.Since(g.start))
			assert.True(t, tokensource.IsOutage(context.Cause(job)))
		})
	})
}

func TestMemberIsNamedForItsKey(t *testing.T) {
	assert.Equal(t, "tokentest 7", newTenants(t, script{}).Renewer(7).Status().Name)
	assert.Equal(t, "billing7 7", newTenants(t, script{}, tokensource.WithName("billing7")).Renewer(7).Status().Name)
}

func TestMemberIsMadeOnce(t *testing.T) {
	var made atomic.Int32
	g := tokensource.NewGroup(func(string) tokensource.Source[string] { made.Add(1); return tokentest.NewIssuer(script{}) })
	defer g.Close()
	together(50, func(int) { assert.Same(t, g.Renewer("a"), g.Renewer("a")) })
	assert.EqualValues(t, 1, made.Load())
}

func TestMemberThatIsLetGoWorksOnAndIsStillClosed(t *testing.T) {
	for name, letGo := range map[string]func(*tenants){
		"forgotten": func(g *tenants) { g.Forget(1) },
		"idle":      func(*tenants) { pass(101 * time.Minute) },
	} {
		for _, usedAgain := range []bool{false, true} {
			virtual(t, fmt.Sprint(name, " ", usedAgain), func(t *testing.T) {
				var events record
				g := newTenants(t, script{}, tokensource.WithObserver(events.observe))
				kept := g.Renewer(1)
				require.NoError(t, g.call(1))
				letGo(g)
				synctest.Wait()
				assert.Contains(t, events.kinds(), tokensource.EventDropped)
				assert.NotSame(t, kept, g.Renewer(1))
				if usedAgain {
					assert.NoError(t, kept.Do(t.Context(), g.api.Call))
				}

				require.NoError(t, g.Close())
				before := len(g.issuer.Fetches())
				for _, r := range []*tokensource.Renewer[string]{kept, g.Renewer(1), g.Renewer(2)} {
					_, err := r.Token(t.Context())
					assert.ErrorContains(t, err, "closed")
				}
				pass(3 * time.Hour)
				assert.Len(t, g.issuer.Fetches(), before)
			})
		}
	}
}

func TestDroppedMemberCanBeCollected(t *testing.T) {
	var gone weak.Pointer[tokentest.Issuer]
	var g *tokensource.Group[int, string]
	synctest.Test(t, func(t *testing.T) {
		g = tokensource.NewGroup(func(int) tokensource.Source[string] {
			issuer := tokentest.NewIssuer(script{})
			gone = weak.Make(issuer)
			return issuer
		})
		require.NoError(t, g.Renewer(1).Do(t.Context(), accept))
		pass(2 * time.Hour)
	})
	assert.Eventually(t, func() bool { runtime.GC(); return gone.Value() == nil }, 10*time.Second, time.Millisecond)
	runtime.KeepAlive(g)
}

func TestCloseEndsQueuedAndRunningFetches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events record
		g := newTenants(t, script{Latency: time.Hour}, tokensource.WithObserver(events.observe))
		time.AfterFunc(time.Second/2, func() { assert.NoError(t, g.Close()) })
		together(100, func(key int) { assert.ErrorContains(t, g.call(key), "closed") })
		pass(time.Hour)
		assert.Len(t, g.issuer.Fetches(), 16)
		assert.Equal(t, slices.Repeat([]tokensource.EventKind{tokensource.EventClosed}, 100), events.kinds())
	})
}

func TestGroupLimitsItsSourcesWarningsToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log record
		g := tokensource.NewGroup(func(int) tokensource.Source[string] {
			return source(func(ctx context.Context) (token, error) {
				tokensource.Logger(ctx).With("store", "redis").Warn("the store is unavailable")
				return token{Value: "a"}, nil
			})
		}, tokensource.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		defer g.Close()
		together(100, func(key int) { assert.NoError(t, g.Renewer(key).Do(t.Context(), accept)) })
		pass(5 * time.Minute)
		require.Len(t, log.lines(), 2)
		assert.Contains(t, log.lines()[1], "other_warnings=99")
	})
}

func TestGroupsFailuresDoNotHideAGraceOrAWindDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTenants(t, script{}, tokensource.WithGrace(time.Hour))
		together(20, func(key int) {
			assert.NoError(t, g.call(key))
			_, cancel := g.Renewer(key).WindDown(t.Context(), 5*time.Minute)
			t.Cleanup(cancel)
			g.tenant(key).LogOut()
		})
		pass(time.Hour)
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		together(20, func(key int) { assert.Error(t, g.Renewer(key).Do(ctx, g.api.Call)) })

		log := strings.Join(g.lines(), "\n")
		assert.Equal(t, 1, strings.Count(log, "credfresh: winding down"), log)
		assert.Equal(t, 1, strings.Count(log, "credfresh: waiting for a new token"), log)
	})
}

func TestKeyThatStillFailsDoesNotHideTheIssuersReturn(t *testing.T) {
	for name, bad := range map[string]script{
		"its login has ended": {Err: &tokensource.ExpiredTokenError{}},
		"it gets a 503":       {Err: errUnavailable},
	} {
		virtual(t, name, func(t *testing.T) {
			g := newTenants(t, script{})
			together(20, func(key int) { assert.NoError(t, g.call(key)) })
			g.tenant(20).SetScript(bad)
			g.issuer.Outage(39*time.Minute, 3*time.Minute)
			for ; time.Since(g.start) < 44*time.Minute; pass(time.Second) {
				require.Error(t, g.call(20))
			}
			for key := range 20 {
				require.Greater(t, time.Until(g.Renewer(key).Status().Expiry), 55*time.Minute, "key %d", key)
			}
		})
	}
}

func TestKeyWhoseSourceCouldNotBeMadeIsTriedAgain(t *testing.T) {
	broken := true
	g := tokensource.NewGroup(func(string) tokensource.Source[string] {
		if broken {
			panic("no such tenant yet")
		}
		return tokentest.NewIssuer(script{})
	})
	defer g.Close()
	require.PanicsWithValue(t, "no such tenant yet", func() { g.Renewer("a") })
	broken = false
	require.NotPanics(t, func() { assert.NoError(t, g.Renewer("a").Do(t.Context(), accept)) })
}

func TestBacklogAfterAnOutageCostsNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newTenants(t, script{Latency: time.Second}, tokensource.WithMaxFetches(2))
		together(40, func(key int) { assert.NoError(t, g.call(key)) })
		back := time.Now().Add(65 * time.Minute)
		g.issuer.Outage(0, time.Until(back))
		pass(63 * time.Minute)
		together(40, func(key int) { assert.True(t, tokensource.IsOutage(g.call(key))) })
		pass(time.Until(back))
		require.NoError(t, g.call(40), "the Group sees that the issuer is back")
		pass(5 * time.Second) // the gap after the last probe that failed
		together(40, func(key int) { assert.NoError(t, g.call(key)) })
	})
}
