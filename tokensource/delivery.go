package tokensource

import (
	"context"
	"reflect"
	"time"
)

const (
	// longestDeliveryWait is how long a slow logger or observer can hold up a caller.
	longestDeliveryWait = time.Second
	// longestBacklog keeps one that never returns from filling the memory.
	longestBacklog = 1 << 14
)

// A deliveryRun is one goroutine's work of passing events on, in order. It
// lasts until none is left.
type deliveryRun struct {
	began   time.Time
	done    chan struct{}
	backlog []loggedEvent // covered by Renewer.mu
}

// deliverLater returns the run that will deliver events, or nil if there are
// none. It needs mu held.
func (r *Renewer[T]) deliverLater(events []loggedEvent) *deliveryRun {
	switch run := r.delivery; {
	case len(events) == 0:
		return nil
	case run == nil:
		r.delivery = &deliveryRun{began: time.Now(), done: make(chan struct{}), backlog: events}
		go r.deliver(r.delivery)
	default:
		run.backlog = append(run.backlog, events...)
		run.backlog = run.backlog[max(0, len(run.backlog)-longestBacklog):]
	}
	return r.delivery
}

// deliver is the one place where events are logged and observed.
func (r *Renewer[T]) deliver(run *deliveryRun) {
	defer close(run.done)
	for {
		r.mu.Lock()
		events := run.backlog
		if run.backlog = nil; len(events) == 0 {
			r.delivery = nil
			r.mu.Unlock()
			return
		}
		r.mu.Unlock()

		for _, e := range events {
			e.RenewerID = reflect.ValueOf(r).Pointer()
			e.log(r.machine.log())
			for _, observe := range r.machine.observers {
				r.notify(observe, e.Event)
			}
		}
	}
}

func (r *Renewer[T]) notify(observe func(Event), e Event) {
	defer func() {
		if value := recover(); value != nil {
			r.machine.log().Error("credfresh: an observer "+describePanic(value).Error(), "credential", e.Status.Name, "event", e.Kind)
		}
	}()
	observe(e)
}

func (r *Renewer[T]) currentDelivery() *deliveryRun {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.delivery
}

// wait returns when run, which may be nil, is done or has taken limit.
func (run *deliveryRun) wait(ctx context.Context, limit time.Duration) {
	if run == nil {
		return
	}
	select {
	case <-run.done:
	case <-ctx.Done():
	case <-time.After(time.Until(run.began.Add(limit))):
	}
}
