package tokensource

import (
	"context"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// This file is the shell around the machine: the lock, the clock, the timer
// and the goroutines. It decides nothing.

// step gives the machine an input and carries out the work that follows.
func (r *Renewer[T]) step(input func(now lifetime.Instant)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m, now := &r.machine, lifetime.Now().Jump(r.wallOffset)
	timerAt := m.wakeAt
	if r.member != nil {
		r.hearFromGroup(now)
	}
	input(now)

	work := m.takeWork()
	r.publish(now)
	if !m.wakeAt.Equal(timerAt) {
		r.setTimer(m.wakeAt)
	}
	if r.member != nil {
		r.tellGroup(now, work)
	} else if work.startFetch {
		go r.runFetch(m.fetch, nil)
	}
	delivery := r.deliverLater(work.events)
	for _, w := range work.answered {
		w.wake <- delivery
	}
}

// publish updates what callers read without the lock.
func (r *Renewer[T]) publish(now lifetime.Instant) {
	token := r.machine.freshToken(now)
	if token != nil && r.wallOffset != 0 {
		shifted := *token // callers read the true clock
		shifted.plan.Renew = token.plan.Renew.Jump(-r.wallOffset)
		token = &shifted
	}
	r.fresh.Store(token)
	r.refusals.Store(r.machine.refusals)
	r.knownGood.Store(r.machine.knownGood())
}

func (r *Renewer[T]) setTimer(at time.Time) {
	switch {
	case at.IsZero():
		r.timer.Stop()
	case r.timer == nil:
		r.timer = time.AfterFunc(time.Until(at), r.tick)
	default:
		r.timer.Reset(time.Until(at))
	}
}

func (r *Renewer[T]) tick() { r.step(r.machine.timerFired) }

// await returns the machine's answer to w, or an error when ctx ends. The
// caller finds the events that led to the answer already logged, unless the
// logger or an observer is slow.
func (r *Renewer[T]) await(ctx context.Context, w *waiter[T]) (*cachedToken[T], error) {
	delivery := r.awaitAnswer(ctx, w)
	r.passOnKeepSource(ctx)
	if delivery == nil {
		return w.token, w.err
	}
	limit := longestDeliveryWait
	if w.token != nil {
		limit = min(limit, w.token.plan.Margin()/2)
	}
	delivery.wait(ctx, limit)
	r.step(func(lifetime.Instant) {
		if r.machine.closed {
			w.token, w.err = nil, r.machine.namedError(errClosed)
		}
	})
	return w.token, w.err
}

// awaitAnswer leaves the answer in w, and returns the delivery of the events
// that came with it, if any did.
func (r *Renewer[T]) awaitAnswer(ctx context.Context, w *waiter[T]) *deliveryRun {
	w.wake = make(chan *deliveryRun, 1)
	if outer := fetchFrom(ctx); outer != nil {
		w.nested, w.sameGroup = true, outer.settings == r.machine.settings
	}
	if ctx.Err() == nil {
		r.step(func(now lifetime.Instant) { r.machine.callerWaits(now, w) })
		select {
		case delivery := <-w.wake:
			return delivery
		case <-ctx.Done():
		}
	}
	err := ctx.Err()
	r.step(func(now lifetime.Instant) { r.machine.callerLeft(now, w, err) })
	return nil
}
