package aws

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"sync/atomic"
	"time"

	"github.com/credfresh/credfresh/internal/awsfile"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	// A shared file that has changed is read once it has stayed the same for
	// settleTime, since a key that is cut short looks like a whole one.
	settleTime    = 250 * time.Millisecond
	longestSettle = 2 * time.Second

	// sharedFileWindow is how long a writer gets to finish. A script runs
	// "aws configure set" once for each value.
	sharedFileWindow = 5 * time.Second

	// The pauses between attempts on a file double up to this.
	longestPause = 4 * time.Second
)

// A fileWatch notices files that are being written.
type fileWatch struct {
	digest       atomic.Pointer[[sha256.Size]byte] // of the shared files, when they were last seen
	troubleSince atomic.Pointer[time.Time]         // nil unless a writer is being given time
	usableUntil  atomic.Pointer[time.Time]         // of the last keys; nil unless they stated an expiry
}

// An attempt gets keys. If a file that is being written would explain its
// error, window is how long the writer gets.
type attempt func(context.Context) (t token, window time.Duration, err error)

// retry repeats try for as long as a login that seems to have ended may be a
// file that is being written. It waits within the fetch, which keeps callers
// waiting too, so that the Renewer hears only keys or the true cause.
func (w *fileWatch) retry(ctx context.Context, try attempt) (token, error) {
	patience := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		patience, cancel = context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
	}
	for {
		t, window, err := try(ctx)
		if err == nil {
			w.worked(ctx, t)
		}
		if window == 0 || !tokensource.NeedsLogin(err) {
			return t, err
		}
		pause := w.pause(window)
		if pause <= 0 || patience.Err() != nil {
			return t, err
		}
		select {
		case <-ctx.Done():
			return t, err
		case <-patience.Done():
		case <-time.After(pause):
		}
	}
}

func (w *fileWatch) worked(ctx context.Context, t token) {
	w.troubleSince.Store(nil)
	w.usableUntil.Store(nil)
	if t, until := tokensource.Schedule(ctx, t, time.Now()); !t.ExpiryAssumed {
		w.usableUntil.Store(&until)
	}
}

// pause returns the time until the next attempt, which is not positive if there is to be none.
func (w *fileWatch) pause(window time.Duration) time.Duration {
	now := time.Now()
	since := cmp.Or(w.troubleSince.Load(), &now)
	w.troubleSince.Store(since)
	if until := w.usableUntil.Load(); until != nil && until.After(now) {
		// A WindDown needs most of the time that the keys have left. Callers
		// still get them meanwhile, and the Renewer asks again.
		window = min(window, until.Sub(*since)/8)
	}
	spent := now.Sub(*since)
	return min(max(spent, 2*settleTime), longestPause, window-spent)
}

// settle waits, if the files have changed since it last saw them, until they stop changing.
func (w *fileWatch) settle(ctx context.Context, files sharedFiles) {
	ctx, cancel := context.WithTimeout(ctx, longestSettle)
	defer cancel()
	for w.changed(files) && ctx.Err() == nil {
		w.troubleSince.Store(nil)
		select {
		case <-ctx.Done():
		case <-time.After(settleTime):
		}
	}
}

func (w *fileWatch) changed(files sharedFiles) bool {
	hash := sha256.New()
	for _, path := range files.all() {
		text, _ := awsfile.Read(path)     // loading reports that
		_, _ = io.WriteString(hash, text) // a hash never fails
	}
	digest := [sha256.Size]byte(hash.Sum(nil))
	last := w.digest.Swap(&digest)
	return last != nil && *last != digest
}
