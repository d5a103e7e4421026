package tokensource_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/busy"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	usualLatency  = 200 * time.Millisecond
	usualDeadline = 10 * time.Second
)

// A service is a Group in front of an issuer that has limits.
type service struct {
	*tokensource.Group[int, string]
	*busy.Issuer
	t *testing.T
}

func newService(t *testing.T, s busy.Script, opts ...tokensource.Option) service {
	issuer := busy.NewIssuer(s)
	group := tokensource.NewGroup(issuer.Source, append(opts, tokensource.WithLogger(slog.New(slog.DiscardHandler)))...)
	t.Cleanup(func() { require.NoError(t, group.Close()) })
	return service{group, issuer, t}
}

func (s service) callers(deadline time.Duration) *busy.Callers {
	return &busy.Callers{Deadline: deadline, Get: func(ctx context.Context, tenant int) error {
		_, err := s.Renewer(tenant).Token(ctx)
		return err
	}}
}

// serves calls for count tenants at once, from first on, and returns the longest wait.
func (s service) serves(first, count int, deadline time.Duration) time.Duration {
	s.t.Helper()
	tally := s.callers(deadline).Burst(first, count).Wait()
	require.Zero(s.t, tally.Failed, "%v", tally.Err)
	return tally.LongestWait
}

// renewed counts the tenants below count whose tokens have more than 20 minutes left.
func (s service) renewed(count int) (n int) {
	for tenant := range count {
		if time.Until(s.Renewer(tenant).Status().Expiry) > 20*time.Minute {
			n++
		}
	}
	return n
}

// faultFrom gives err to every tenant from first on.
func faultFrom(first int, err error) func(int) error {
	return func(tenant int) error {
		if tenant >= first {
			return err
		}
		return nil
	}
}

func TestGroupWidensWhileCallersWait(t *testing.T) {
	for name, s := range map[string]busy.Script{
		"even latency":   {Latency: usualLatency},
		"uneven latency": {Latency: usualLatency, Uneven: true},
	} {
		virtual(t, name, func(t *testing.T) {
			g := newService(t, s)
			assert.Less(t, g.serves(0, 5000, usualDeadline), 4*time.Second)
			assert.InDelta(t, 768, g.TakeCounts().Peak, 256)
		})
	}
}

func TestGroupStaysNarrowWhenRepliesSlowDown(t *testing.T) {
	for _, latency := range []time.Duration{5 * time.Millisecond, usualLatency, 3 * time.Second} {
		virtual(t, latency.String(), func(t *testing.T) {
			g := newService(t, busy.Script{Latency: latency, Cores: 8})
			assert.Less(t, g.serves(0, 2000, 0), 2000/8*latency*11/10)
			assert.LessOrEqual(t, g.TakeCounts().Peak, 64)
		})
	}
}

func TestGroupWidensForAnIssuerThatHasBecomeSlowerForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newService(t, busy.Script{Latency: 10 * time.Millisecond})
		g.serves(0, 1000, usualDeadline)
		g.SetScript(busy.Script{Latency: usualLatency})
		assert.Less(t, g.serves(1000, 3000, usualDeadline), 4*time.Second)
	})
}

func TestGroupWidensMoreSlowlyAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newService(t, busy.Script{Latency: usualLatency, Down: true})
		callers := g.callers(0).Burst(0, 2000)
		pass(10 * time.Second)
		assert.Equal(t, 16, g.TakeCounts().Peak, "failures do not widen it")
		g.SetScript(busy.Script{Latency: usualLatency})
		for g.TakeCounts().Tokens == 0 {
			pass(usualLatency)
		}
		pass(time.Second)
		assert.InDelta(t, 48, g.TakeCounts().Peak, 16)
		assert.Zero(t, callers.Wait().Failed)
	})
}

func TestGroupFindsTheIssuersRate(t *testing.T) {
	t.Parallel()
	for _, s := range []busy.Script{
		{Rate: 100, Pause: time.Second},
		{Rate: 100},
		{Rate: 100, Pause: time.Second, Uneven: true},
		{Rate: 100, Pause: time.Second, Burst: 5},
		{Rate: 100, Pause: time.Second, Burst: 300},
		{Rate: 100, Pause: time.Second, Window: time.Second},
		{Rate: 100, Pause: 5 * time.Second, Window: 10 * time.Second},
		{Rate: 10, Pause: time.Second},
		{Rate: 1, Pause: time.Second},
	} {
		for _, s.Latency = range []time.Duration{50 * time.Millisecond, usualLatency} {
			virtual(t, fmt.Sprintf("%v a second, burst %v, window %v, pause %v, latency %v", s.Rate, s.Burst, s.Window, s.Pause, s.Latency), func(t *testing.T) {
				g, tenants := newService(t, s), 2000
				took := g.serves(0, tenants, 0).Seconds()
				c := g.TakeCounts()
				assert.Less(t, took, 1.3*float64(tenants)/s.Rate)
				assert.Less(t, c.Limited, tenants/5)
			})
		}
	}
}

func TestGroupSpeedsUpWhenTheRateLimitIsLifted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newService(t, busy.Script{Latency: usualLatency, Rate: 10, Pause: time.Second})
		g.serves(0, 300, 0)
		g.SetScript(busy.Script{Latency: usualLatency})
		pass(6 * time.Minute)
		assert.Less(t, g.serves(300, 2000, usualDeadline), 2*time.Second)
	})
}

func TestRetryAfterFromOneKeyDelaysOnlyThatKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newService(t, busy.Script{Latency: usualLatency, Fault: faultFrom(2000, tokensource.RetryAfter(errors.New("429"), time.Second))})
		assert.True(t, tokensource.IsOutage(g.callers(0).Burst(2000, 1).Wait().Err))
		assert.Less(t, g.serves(0, 2000, usualDeadline), 2*time.Second)
	})
}

func TestRateLimitIsAnOutageWhileNothingSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newService(t, busy.Script{Latency: usualLatency, Rate: 1e-9, Pause: time.Second})
		tally := g.callers(0).Burst(0, 1000).Wait()
		assert.Equal(t, 1000, tally.Failed)
		assert.True(t, tokensource.IsOutage(tally.Err))
		assert.LessOrEqual(t, tally.LongestWait, 45*time.Second)
		assert.Less(t, g.TakeCounts().Limited, 100)

		g.SetScript(busy.Script{Latency: usualLatency})
		pass(time.Minute)
		g.serves(0, 1000, usualDeadline)
	})
}

func TestRenewalsKeepToSixteenUnlessTheyWouldMissTheirExpiry(t *testing.T) {
	for name, c := range map[string]struct {
		latency time.Duration
		widens  bool
	}{"in time": {usualLatency, false}, "too slow": {15 * time.Second, true}} {
		virtual(t, name, func(t *testing.T) {
			g := newService(t, busy.Script{Latency: c.latency})
			g.serves(0, 1500, 0)
			g.TakeCounts()
			pass(59*time.Minute + 40*time.Second - 7*c.latency)
			assert.Zero(t, g.serves(0, 1500, usualDeadline))
			pass(7 * c.latency)
			assert.Zero(t, g.serves(0, 1500, usualDeadline))
			peak := g.TakeCounts().Peak
			assert.Equal(t, c.widens, peak > 16, "%d at once", peak)
		})
	}
}

func TestBacklogOfRenewalsStopsNoHealthyJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newService(t, busy.Script{Latency: 5 * time.Second})
		g.serves(0, 2000, 0)
		together(100, func(tenant int) {
			job, cancel := g.Renewer(tenant).WindDown(t.Context(), 15*time.Minute)
			defer cancel()
			time.Sleep(time.Hour)
			assert.NoError(t, context.Cause(job))
		})
	})
}

func TestFetchWhoseCallersHaveLeftGoesToTheBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newService(t, busy.Script{Latency: usualLatency}, tokensource.WithMaxFetches(16))
		tally := g.callers(usualDeadline).Burst(0, 2000).Wait()
		assert.InDelta(t, 800, tally.Served, 16)
		assert.LessOrEqual(t, g.serves(2000, 1, usualDeadline), 2*usualLatency)
		assert.Equal(t, 16, g.TakeCounts().Peak)
	})
}

func TestDeadlineInTheQueueSaysWhatWasAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newService(t, busy.Script{Latency: 6 * time.Second}, tokensource.WithMaxFetches(1), tokensource.WithName("billing"))
		g.callers(0).Burst(0, 1)
		pass(time.Second)
		err := g.callers(2*time.Second).Burst(1, 1).Wait().Err
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.EqualError(t, err, "billing 1: context deadline exceeded while waiting for a token: its fetch spent 2s in the group's queue, behind those of other keys")
		assert.ErrorContains(t, g.callers(4*time.Second).Burst(1, 1).Wait().Err, "spent 5s in the group's queue", "also once it runs")
	})
}

func TestGroupPastItsCapacityServesAsManyAsItCan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newService(t, busy.Script{Latency: usualLatency}, tokensource.WithMaxFetches(16))
		first := g.callers(usualDeadline).Spread(0, 6000, time.Minute)
		pass(time.Minute)
		second := g.callers(usualDeadline).Spread(6000, 3000, 30*time.Second)
		pass(30 * time.Second)
		third := g.callers(usualDeadline).Spread(9000, 1000, usualDeadline)
		assert.InDelta(t, 80, second.Wait().Served/30, 5)
		first.Wait()
		third.Wait()
	})
}

func TestTimeInTheQueueDoesNotSpendTheRetryBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tried := map[int]bool{}
		g := newService(t, busy.Script{Latency: time.Second, Fault: func(tenant int) error {
			if tenant%4 != 0 || tried[tenant] {
				return nil
			}
			tried[tenant] = true
			return busy.ErrUnavailable
		}}, tokensource.WithMaxFetches(2))
		assert.Greater(t, g.serves(0, 200, 0), 2*time.Minute)
	})
}

func TestRenewalsHaveSlotsWhateverOtherKeysDo(t *testing.T) {
	t.Parallel()
	for fault, err := range map[string]error{"are unknown": busy.ErrUnknown, "fail": busy.ErrUnavailable, "hang": busy.ErrHangs, "work": nil} {
		for _, slots := range []int{0, 4} {
			virtual(t, fmt.Sprintf("new keys %s, with %d slots", fault, slots), func(t *testing.T) {
				const healthy = 200
				g := newService(t, busy.Script{Latency: usualLatency, Fault: faultFrom(healthy, err)}, tokensource.WithMaxFetches(slots))
				g.serves(0, healthy, 0)
				pass(39 * time.Minute)
				flood := g.callers(usualDeadline).Spread(healthy, 25*150, 150*time.Second)
				pass(150 * time.Second)
				assert.Equal(t, healthy, g.renewed(healthy))
				flood.Wait()
			})
		}
	}
}

func TestKeysThatHangFailNoHealthyCall(t *testing.T) {
	t.Parallel()
	const healthy, hanging = 2000, 300
	for _, lead := range []time.Duration{0, time.Millisecond, 3 * time.Second, 15 * time.Second, 65 * time.Second} {
		for _, period := range []time.Duration{0, time.Minute} {
			virtual(t, fmt.Sprintf("they lead by %v, and the others come over %v", lead, period), func(t *testing.T) {
				g := newService(t, busy.Script{Latency: usualLatency, Fault: faultFrom(healthy, busy.ErrHangs)})
				stuck := g.callers(usualDeadline).Burst(healthy, hanging)
				time.Sleep(lead)
				tally := g.callers(usualDeadline).Spread(0, healthy, period).Wait()
				assert.Zero(t, tally.Failed, "%v", tally.Err)
				assert.Equal(t, hanging, stuck.Wait().Failed)
			})
		}
	}
}

func TestKeysThatBeginToHangDelayNoRenewalForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newService(t, busy.Script{Latency: usualLatency})
		g.serves(0, 2300, usualDeadline)
		g.SetScript(busy.Script{Latency: usualLatency, Fault: faultFrom(2000, busy.ErrHangs)})
		pass(48 * time.Minute) // if the first 16 all hang, it takes a fetch timeout to learn that others do not
		assert.Equal(t, 2000, g.renewed(2000))
	})
}

func TestMemberMayBeDerivedFromAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := busy.NewIssuer(busy.Script{Latency: usualLatency})
		var g *tokensource.Group[int, string]
		g = tokensource.NewGroup(func(key int) tokensource.Source[string] {
			if key == 0 {
				return issuer.Source(key)
			}
			return tokensource.Derive(g.Renewer(0), func(ctx context.Context, _ token) (token, error) { return issuer.Source(key).Token(ctx) })
		}, tokensource.WithMaxFetches(1))
		defer g.Close()
		assert.Equal(t, 11*usualLatency, service{g, issuer, t}.serves(1, 10, usualDeadline))
		assert.Equal(t, 1, issuer.TakeCounts().Peak)
	})
}
