package tokensource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"time"

	"github.com/credfresh/credfresh/internal/redact"
)

// longestPause keeps a wild Retry-After from ending a job for good.
const longestPause = 15 * time.Minute

const hintCheckNetwork = "check the network and the issuer, then try again"

type failureKind uint8

// Callers wait for a retry after the first two, and not after the rest.
const (
	transient     failureKind = iota
	unusableToken             // the Source gave a token, though of no use, so this is no outage
	parentOutage              // a parent credential has run out in an outage, and its retries are spent
	permanent
	loginEnded
)

// A failure is one failed fetch, sorted and made safe to show.
type failure struct {
	kind        failureKind
	cause       error
	hint        string        // what to do, if the failure knows better than the token
	expiry      time.Time     // of the credential, if the Source said when it ends
	pause       time.Duration // what the issuer asked for
	rateLimited bool          // it asked for fewer requests, with or without a pause
	timedOut    bool
	tls         bool // the handshake failed
}

func (f *failure) fatal() bool { return f.kind >= parentOutage }

// mayBeOutage reports whether f could be the same for every key of a Group.
func (f *failure) mayBeOutage() bool { return f.kind == transient || f.kind == parentOutage }

// lasts reports whether f still holds after a later outage. A failed handshake
// does not, since any later reply shows that it is mended.
func (f *failure) lasts() bool { return f.kind >= permanent && !f.tls }

// particulars differ each time that one failure recurs: a request's ID, the time
// of day, and the port that a connection came from.
var particulars = regexp.MustCompile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|\d\d:\d\d:\d\d(\.\d+)?|:\d+->`)

// repeats reports whether f says nothing that other does not.
func (f *failure) repeats(other *failure) bool {
	a, b := f.cause.Error(), other.cause.Error()
	return a == b || particulars.ReplaceAllString(a, "") == particulars.ReplaceAllString(b, "")
}

var errPostponed = errors.New("the source returned the same token with a later expiry, which counts only with Leased or ExpiryAssumed")

// classify is the one place that sorts a Source's error. secrets are those of
// the cached token, which the error may quote. reachedIssuer says that an
// earlier fetch has succeeded, so the TLS settings are known to be right.
func classify(err error, secrets []string, reachedIssuer bool) *failure {
	f := &failure{cause: err}
	var (
		pause   *pauseError
		expired *ExpiredTokenError
		network net.Error
	)
	if errors.As(err, &pause) {
		f.pause, f.rateLimited = min(pause.pause, longestPause), true
	}
	f.tls = !IsFatal(err) && isTLSFault(err)

	switch {
	case errors.As(err, &expired):
		f.kind, f.hint = loginEnded, redact.Text(expired.Hint, secrets...)
		if expired.Outage {
			f.kind = parentOutage
		}
		// The Source's own error is taken apart and told again under the
		// Renewer's name. A parent credential's stays whole, as the cause.
		if !expired.fromRenewer && err.Error() == expired.Error() {
			f.expiry, f.cause = expired.Expiry, cmp.Or(expired.Err, errors.New("the login has ended"))
		}
	case IsFatal(err), f.tls && !reachedIssuer:
		f.kind, f.hint = permanent, "correct that, then try again"
	case f.tls, errors.As(err, &network):
		f.hint = hintCheckNetwork
	default:
		f.hint = "try again later"
	}

	// The fetch's context is not the caller's, and must not be taken for it.
	if errors.Is(f.cause, context.Canceled) || errors.Is(f.cause, context.DeadlineExceeded) {
		f.cause = errors.New(f.cause.Error())
	}
	f.cause = redact.Error(f.cause, secrets...)
	return f
}

// markTimedOut notes that f came only after the fetch timeout.
func (f *failure) markTimedOut(timeout time.Duration) {
	f.timedOut, f.cause = true, fmt.Errorf("timed out after %v: %w", timeout, f.cause)
	if f.kind == transient {
		f.hint = hintCheckNetwork
	}
}

// deadOnArrival is the failure of a fetch that gave an expired token. A stale
// token and a fast clock look alike from here, so the error names both.
func deadOnArrival(expiry, now time.Time, hint string) *failure {
	return &failure{
		kind: loginEnded,
		cause: fmt.Errorf("the source returned a token that has already expired by this machine's clock, which reads %s",
			now.UTC().Format("2006-01-02 15:04:05 UTC")),
		hint:   "correct the clock if that is wrong, or else " + cmp.Or(hint, "renew the credential"),
		expiry: expiry,
	}
}
