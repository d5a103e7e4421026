package aws

import (
	"context"
	"crypto/sha256"
	"io"
	"sync/atomic"
	"time"

	"github.com/credfresh/credfresh/internal/awsfile"
	"github.com/credfresh/credfresh/internal/rewrite"
)

const (
	// A shared file that has changed is read once it has stayed the same for
	// settleTime, since a key that is cut short looks like a whole one.
	settleTime    = 250 * time.Millisecond
	longestSettle = 2 * time.Second

	// sharedFileWindow is how long a writer gets to finish. A script runs
	// "aws configure set" once for each value.
	sharedFileWindow = 5 * time.Second
)

// A fileWatch notices files that are being written.
type fileWatch struct {
	retrier rewrite.Retrier[Keys]
	digest  atomic.Pointer[[sha256.Size]byte] // of the shared files, when they were last seen
}

// settle waits, if the files have changed since it last saw them, until they stop changing.
func (w *fileWatch) settle(ctx context.Context, files sharedFiles) {
	ctx, cancel := context.WithTimeout(ctx, longestSettle)
	defer cancel()
	for w.changed(files) && ctx.Err() == nil {
		w.retrier.Reset()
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
