package tokensource

import (
	"context"
	"time"
)

// listen returns a channel that is closed when the next fetch ends. Like
// takeListeners, it needs mu held.
func (r *Renewer[T]) listen() <-chan struct{} {
	if r.changed == nil {
		r.changed = make(chan struct{})
	}
	return r.changed
}

// takeListeners returns a function that wakes those who are listening now.
func (r *Renewer[T]) takeListeners() (wake func()) {
	changed := r.changed
	r.changed = nil
	return func() {
		if changed != nil {
			close(changed)
		}
	}
}

// sleep returns when ctx ends, changed is closed, or a non-zero until comes.
func sleep(ctx context.Context, changed <-chan struct{}, until time.Time) {
	var alarm <-chan time.Time
	if !until.IsZero() {
		alarm = time.After(time.Until(until))
	}
	select {
	case <-ctx.Done():
	case <-changed:
	case <-alarm:
	}
}
