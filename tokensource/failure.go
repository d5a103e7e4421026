package tokensource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/credfresh/credfresh/internal/redact"
)

// longestPause keeps a wild Retry-After from ending a job for good.
const longestPause = 15 * time.Minute

// A failure is one failed fetch, sorted and made safe to show.
type failure struct {
	cause    error
	fatal    bool               // waiting for a retry is pointless
	ended    *ExpiredTokenError // the Source's word that the login is over, less its cause
	pause    time.Duration      // what the issuer asked for
	hung     bool               // the fetch timed out
	answered bool               // the Source gave a token, though of no use, so this is no outage
}

var errPostponed = errors.New("the source returned the same token with a later expiry, which counts only with ExpiryAssumed")

// classify is the one place that decides whether a Source's error is fatal.
// secret is the held token, which the error may quote.
func classify(err error, secret string) *failure {
	f := &failure{cause: err, fatal: IsFatal(err) || isTLSFault(err)}
	var paused *pauseError
	if errors.As(err, &paused) {
		f.pause = min(paused.pause, longestPause)
	}
	var e *ExpiredTokenError
	if errors.As(err, &e) {
		f.ended = &ExpiredTokenError{Hint: redact.Text(e.Hint, secret), Outage: e.Outage}
		// The Source's own error is taken apart and told again under the
		// Renewer's name. A parent credential's stays whole, as the cause.
		if !e.settled && err.Error() == e.Error() {
			f.ended.Expiry = e.Expiry
			f.cause = cmp.Or(e.Err, errors.New("the login has ended"))
		}
	}
	// The fetch's context is not the caller's, and must not be taken for it.
	if errors.Is(f.cause, context.Canceled) || errors.Is(f.cause, context.DeadlineExceeded) {
		f.cause = errors.New(f.cause.Error())
	}
	f.cause = redact.Error(f.cause, secret)
	return f
}

// deadOnArrival is the failure of a fetch that gave an expired token. A stale
// token and a fast clock look alike from here, so the error names both.
func deadOnArrival(expiry, now time.Time, hint string) *failure {
	return &failure{
		cause: fmt.Errorf("the source returned a token that has already expired by this machine's clock, which reads %s",
			now.UTC().Format("2006-01-02 15:04:05 UTC")),
		fatal: true,
		ended: &ExpiredTokenError{
			Expiry: expiry,
			Hint:   "correct the clock if that is wrong, or else " + cmp.Or(hint, "renew the credential"),
		},
	}
}
