package tokensource

import (
	"cmp"
	"errors"
	"strings"
	"time"
)

// ErrExpiredToken matches every [*ExpiredTokenError] under [errors.Is].
var ErrExpiredToken = errors.New("token expired")

// An ExpiredTokenError says that a credential has run out and cannot be
// renewed. Its text stands alone, since some SDKs flatten errors.
//
// A Source returns one when a person must log in again. It need only set Hint
// and Err; the Renewer adds the rest.
type ExpiredTokenError struct {
	Source string    // which credential
	Expiry time.Time // by this machine's clock; zero if unknown
	Hint   string    // what the person should do
	Outage bool      // the issuer was out of reach, so a later call may succeed with nobody acting
	Err    error     // the cause

	fromRenewer bool // so to another Renewer it is about a parent credential
	outOfUse    bool // the token is no longer handed out, though its last seconds may remain
}

func (e *ExpiredTokenError) Error() string {
	text := cmp.Or(e.Source, defaultName)
	if parent := new(ExpiredTokenError); !errors.As(e.Err, &parent) || !parent.fromRenewer { // which says it for both
		text += ": " + e.describeExpiry()
	}
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	if e.Hint != "" && !strings.HasSuffix(text, e.Hint) {
		text += "; " + e.Hint
	}
	return text
}

func (e *ExpiredTokenError) describeExpiry() string {
	if e.Expiry.IsZero() {
		return "cannot get a valid token"
	}
	verb, layout, left := "expired", "15:04 UTC", time.Until(e.Expiry)
	if left > 0 && !e.outOfUse {
		verb = "expires"
	}
	if left.Abs() > 12*time.Hour {
		layout = "2006-01-02 " + layout
	}
	return "token " + verb + " at " + e.Expiry.UTC().Format(layout) + " and cannot be renewed"
}

// Unwrap returns the cause.
func (e *ExpiredTokenError) Unwrap() error { return e.Err }

// Is reports whether target is [ErrExpiredToken].
func (e *ExpiredTokenError) Is(target error) bool { return target == ErrExpiredToken }

// RetryableError returns false, which stops the AWS SDK's retry loop.
func (e *ExpiredTokenError) RetryableError() bool { return false }

// NonRetriable stops the Azure SDK's retry loop.
func (e *ExpiredTokenError) NonRetriable() {}
