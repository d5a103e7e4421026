package virtual

import (
	"context"
	"time"

	"github.com/credfresh/credfresh/internal/fakecloud/busy"
)

// A service keeps its tenants' tokens in one way or another.
type service struct {
	issuer *busy.Issuer
	get    func(ctx context.Context, tenant int) error
}

func (s service) callers(deadline time.Duration) *busy.Callers {
	return &busy.Callers{Get: s.get, Deadline: deadline}
}

// The first tokens fall due at minute 40 in a Group, and have expired by minute 61.
const beforeRenewal, afterExpiry = 39, 62

func coldStart(deadline time.Duration) func(service) busy.Tally {
	return func(s service) busy.Tally { return s.callers(deadline).Burst(0, coldTenants).Wait() }
}

// overload counts the third of four minutes, when the queue is long since full.
func overload(s service) busy.Tally {
	const perMinute = 100 * 60
	counted, others := s.callers(callerDeadline), s.callers(callerDeadline)
	for minute, callers := range []*busy.Callers{others, others, counted, others} {
		callers.Spread(minute*perMinute, perMinute, time.Minute)
		time.Sleep(time.Minute)
	}
	others.Wait()
	return counted.Wait()
}

func renewals(s service) busy.Tally {
	const tenants = 10_000
	s.callers(0).Burst(0, tenants).Wait()
	s.issuer.TakeCounts()
	time.Sleep(beforeRenewal * time.Minute)
	callers := s.callers(callerDeadline)
	for range afterExpiry - beforeRenewal {
		callers.Spread(0, tenants, time.Minute)
		time.Sleep(time.Minute)
	}
	return callers.Wait()
}

// othersGet gives err to every tenant but the healthy ones.
func othersGet(err error) func(int) error {
	return func(tenant int) error {
		if tenant < healthyTenants {
			return nil
		}
		return err
	}
}

// beside has each healthy tenant use its token once a minute, from a cold start
// until its first token is history. disturb makes the other calls of each minute.
func (s service) beside(disturb func(minute int, others *busy.Callers)) busy.Tally {
	healthy, others := s.callers(callerDeadline), s.callers(callerDeadline)
	for minute := range afterExpiry {
		disturb(minute, others)
		healthy.Spread(0, healthyTenants, time.Minute)
		time.Sleep(time.Minute)
	}
	others.Wait()
	return healthy.Wait()
}

func besideHangingKeys(s service) busy.Tally {
	return s.beside(func(minute int, others *busy.Callers) {
		if minute%10 == 0 {
			others.Burst(healthyTenants, 300)
		}
	})
}

func besideUnknownKeys(s service) busy.Tally {
	const perMinute = 100 * 60
	return s.beside(func(minute int, others *busy.Callers) {
		if minute == 0 || minute >= beforeRenewal {
			others.Spread(healthyTenants+minute*perMinute, perMinute, time.Minute)
		}
	})
}
