// Package rewrite tells a file that is being written from one that has gone
// bad, by how long the trouble has lasted.
package rewrite

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

// TokenFile is how late a platform may be with a workload's token, as after a pause.
const TokenFile = 20 * time.Second

// A Window times one spell of trouble. The zero value is ready, and it is safe
// for concurrent use.
type Window struct{ troubleSince atomic.Pointer[time.Time] }

// Allow returns a fatal error as a transient one until the trouble has lasted
// for length, so that the Renewer retries it. Other errors are unchanged.
func (w *Window) Allow(length time.Duration, err error) error {
	if !tokensource.IsFatal(err) {
		return err
	}
	since := time.Now()
	if held := w.troubleSince.Load(); held != nil {
		since = *held
	}
	w.troubleSince.Store(&since)
	if time.Since(since) >= length {
		return err
	}
	if ended := new(tokensource.ExpiredTokenError); errors.As(err, &ended) && ended.Err != nil {
		err = ended.Err
	}
	return errors.New(err.Error()) // the marks call it fatal
}

// Reset ends the spell.
func (w *Window) Reset() { w.troubleSince.Store(nil) }
