package tokensource

import (
	"context"
	"sync"
)

// DelayClose is for a [Source] that is about to do what cannot be done twice,
// such as spending a single-use refresh token. Until done is called, Close of
// the Renewer or Group that is fetching under ctx waits, even if the fetch has
// timed out. So the Source must limit that work itself, and call done once.
//
// It returns an error, and the work must not begin, if ctx has ended or Close
// has been called.
func DelayClose(ctx context.Context) (done func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if info := fetchFrom(ctx); info != nil {
		return info.closeDelays.add()
	}
	return func() {}, nil
}

type closeDelays struct {
	mu      sync.Mutex
	closing bool // covered by mu
	pending sync.WaitGroup
}

func (d *closeDelays) add() (done func(), err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closing {
		return nil, errClosed
	}
	d.pending.Add(1)
	return d.pending.Done, nil
}

// wait allows no more delays, and waits for those that there are.
func (d *closeDelays) wait() {
	d.mu.Lock()
	d.closing = true
	d.mu.Unlock()
	d.pending.Wait()
}
