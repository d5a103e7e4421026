// Package virtual runs each library through the same scenarios in the virtual
// time of [testing/synctest].
package virtual

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/bench/cloud"
	"github.com/credfresh/credfresh/test/bench/library"
)

const (
	jobLength    = 12 * time.Hour
	pollInterval = 10 * time.Second
)

// A trial is one library at work against one cloud.
type trial struct {
	*cloud.Cloud
	call func(context.Context) error
}

// try runs f on a new trial, in virtual time.
func try(t *testing.T, lib library.Library, script cloud.Script, f func(context.Context, trial)) {
	synctest.Test(t, func(t *testing.T) {
		c := cloud.New(script)
		client, err := lib.Connect(c)
		require.NoError(t, err)
		f(t.Context(), trial{c, client.Call})
		if client.Close != nil {
			require.NoError(t, client.Close())
		}
		time.Sleep(time.Hour) // a peer's background fetch cannot be stopped, only outwaited
	})
}

// A tally is what a poller saw.
type tally struct {
	failed      int
	longestWait time.Duration // after the first call
}

// poll calls the API now, and then on every tick until done says to stop. A
// slow call makes it miss ticks.
//
// It has no [time.Ticker], because reading many overdue ones at once in virtual
// time can crash the race detector of Go 1.26.
func (tr trial) poll(ctx context.Context, done func(tally) bool) (seen tally) {
	start := time.Now()
	for first := true; !done(seen); first = false {
		began := time.Now()
		if tr.call(ctx) != nil {
			seen.failed++
		}
		if !first {
			seen.longestWait = max(seen.longestWait, time.Since(began))
		}
		tick := start.Add(began.Sub(start).Truncate(pollInterval) + pollInterval)
		time.Sleep(time.Until(tick))
	}
	return seen
}

// pollUntil polls until the cloud reaches the given age.
func (tr trial) pollUntil(ctx context.Context, age time.Duration) tally {
	return tr.poll(ctx, func(tally) bool { return tr.Age() >= age })
}
