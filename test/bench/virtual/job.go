package virtual

import (
	"context"
	"testing"
	"time"

	"github.com/credfresh/credfresh/test/bench/cloud"
	"github.com/credfresh/credfresh/test/bench/library"
)

// A job is the outcome of twelve hours' polling.
type job struct {
	tally
	callsAnHour float64 // to the issuer
}

func runJob(t *testing.T, lib library.Library, script cloud.Script) (j job) {
	try(t, lib, script, func(ctx context.Context, tr trial) {
		j.tally = tr.pollUntil(ctx, jobLength)
		j.callsAnHour = float64(len(tr.IssuerCalls())) / jobLength.Hours()
	})
	return j
}

// A deadEnd is the outcome of one call when every token is born expired.
type deadEnd struct {
	wait     time.Duration
	requests int
}

func runDeadEnd(t *testing.T, lib library.Library) (d deadEnd) {
	try(t, lib, cloud.Script{Lifetime: -time.Hour}, func(ctx context.Context, tr trial) {
		if tr.call(ctx) == nil {
			t.Errorf("%s: the API accepted an expired token", lib.Name)
		}
		d = deadEnd{tr.Age(), tr.Requests()}
	})
	return d
}
