package aws

import (
	"context"
	"crypto/sha256"
	"errors"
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

	// How long a writer gets to finish. A script runs "aws configure set" once
	// for each value, and a platform may be late with a token after a pause.
	sharedFileWindow = 5 * time.Second
	tokenFileWindow  = 20 * time.Second
)

// A rewrite tells a file that is being written from one that has gone bad, by
// how long the trouble has lasted.
type rewrite struct {
	troubleSince atomic.Pointer[time.Time]
	digest       atomic.Pointer[[sha256.Size]byte] // of the shared files, when they were last seen
}

// allow returns the end of a login as a transient error for the first window
// of the trouble, so that the Renewer retries it. Other errors are unchanged.
func (r *rewrite) allow(window time.Duration, err error) error {
	var ended *tokensource.ExpiredTokenError
	if !errors.As(err, &ended) || ended.Err == nil {
		return err
	}
	since := time.Now()
	if held := r.troubleSince.Load(); held != nil {
		since = *held
	}
	r.troubleSince.Store(&since)
	if time.Since(since) < window {
		return errors.New(ended.Err.Error())
	}
	return err
}

func (r *rewrite) reset() { r.troubleSince.Store(nil) }

// settle waits, if the files have changed since it last saw them, until they stop changing.
func (r *rewrite) settle(ctx context.Context, files sharedFiles) {
	ctx, cancel := context.WithTimeout(ctx, longestSettle)
	defer cancel()
	for r.changed(files) && ctx.Err() == nil {
		r.reset()
		select {
		case <-ctx.Done():
		case <-time.After(settleTime):
		}
	}
}

func (r *rewrite) changed(files sharedFiles) bool {
	hash := sha256.New()
	for _, path := range files.all() {
		text, _ := awsfile.Read(path)     // loading reports that
		_, _ = io.WriteString(hash, text) // a hash never fails
	}
	digest := [sha256.Size]byte(hash.Sum(nil))
	last := r.digest.Swap(&digest)
	return last != nil && *last != digest
}
