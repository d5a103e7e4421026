package busy

import (
	"context"
	"sync"
	"time"
)

// Callers ask for tenants' tokens, each on a goroutine of its own.
type Callers struct {
	Get      func(ctx context.Context, tenant int) error
	Deadline time.Duration // of each call; zero for none

	calls sync.WaitGroup
	mu    sync.Mutex
	tally Tally
}

// A Tally is how some calls went.
type Tally struct {
	Served, Failed int
	LongestWait    time.Duration
	Err            error // of one that failed
}

// Burst starts a call for each of count tenants, from first on, all at once.
func (c *Callers) Burst(first, count int) *Callers { return c.Spread(first, count, 0) }

// Spread is like Burst, but starts the calls evenly over the coming period.
func (c *Callers) Spread(first, count int, period time.Duration) *Callers {
	for i := range count {
		c.calls.Add(1)
		time.AfterFunc(period*time.Duration(i)/time.Duration(count), func() {
			defer c.calls.Done()
			c.call(first + i)
		})
	}
	return c
}

func (c *Callers) call(tenant int) {
	ctx, began := context.Background(), time.Now()
	if c.Deadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.Deadline)
		defer cancel()
	}
	err := c.Get(ctx, tenant)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.tally.LongestWait = max(c.tally.LongestWait, time.Since(began))
	if err != nil {
		c.tally.Failed, c.tally.Err = c.tally.Failed+1, err
	} else {
		c.tally.Served++
	}
}

// Wait returns how all calls so far went, once they have ended.
func (c *Callers) Wait() Tally {
	c.calls.Wait()
	return c.tally
}
