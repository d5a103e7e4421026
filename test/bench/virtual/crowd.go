package virtual

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/credfresh/credfresh/test/bench/cloud"
	"github.com/credfresh/credfresh/test/bench/library"
)

const (
	crowdSize = 1000

	// The crowd polls from just before the earliest renewal of any library
	// until some time after the token has expired.
	crowdArrives = 39 * time.Minute
	tokenExpires = time.Hour
	aftermath    = 2 * time.Minute
)

// A load is the number of calls that a failing issuer gets.
type load struct {
	atStart      int // it fails from the start, and each caller makes one call
	beforeExpiry int // it fails after the first token, and the callers poll
	afterExpiry  int
}

func runCrowd(t *testing.T, lib library.Library, callers int) (l load) {
	const forever = 100 * jobLength
	try(t, lib, cloud.Script{DownTo: forever}, func(ctx context.Context, tr trial) {
		together(callers, func(int) {
			if tr.call(ctx) == nil {
				t.Errorf("%s: a call succeeded with no token", lib.Name)
			}
		})
		l.atStart = len(tr.IssuerCalls())
	})

	try(t, lib, cloud.Script{DownFrom: time.Minute, DownTo: forever}, func(ctx context.Context, tr trial) {
		const end = tokenExpires + aftermath
		ctx, cancel := context.WithTimeout(ctx, end)
		defer cancel()
		if err := tr.call(ctx); err != nil {
			t.Errorf("%s: the first call: %v", lib.Name, err)
		}
		together(callers, func(i int) {
			time.Sleep(crowdArrives + pollInterval*time.Duration(i)/time.Duration(callers))
			tr.pollUntil(ctx, end)
		})
		for _, at := range tr.IssuerCalls()[1:] {
			if at < tokenExpires {
				l.beforeExpiry++
			} else if at < end {
				l.afterExpiry++
			}
		}
	})
	return l
}

func together(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}
