package tokensource

import (
	"errors"
	"time"
)

// Permanent marks an error from a [Source] as one that trying again will not
// mend, such as a wrong scope. It returns nil if err is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{mark{err}}
}

// RetryAfter marks an error from a [Source] as one where the issuer asked for
// a pause of d. The Renewer honours up to 15 minutes, but still tries once
// just before its token expires. It returns nil if err is nil.
func RetryAfter(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return &pauseError{mark{err}, d}
}

// Refused marks an error from the function given to [Renewer.Do] as the
// server's word that the token has expired. It returns nil if err is nil.
func Refused(err error) error {
	if err == nil {
		return nil
	}
	return &refusalError{mark: mark{err}, certain: true}
}

// IsFatal reports whether err is an [*ExpiredTokenError] or is [Permanent]:
// whether a loop that gets it should stop.
func IsFatal(err error) bool {
	permanent := errors.As(err, new(*permanentError))
	return permanent || errors.Is(err, ErrExpiredToken)
}

// A mark adds a meaning to an error and leaves its text alone.
type mark struct{ err error }

func (m mark) Error() string { return m.err.Error() }
func (m mark) Unwrap() error { return m.err }

// final makes the retry loops of the AWS and Azure SDKs stop at an error.
type final struct{}

func (final) RetryableError() bool { return false }
func (final) NonRetriable()        {}

type permanentError struct{ mark }

type pauseError struct {
	mark
	pause time.Duration
}

type refusalError struct {
	mark
	certain bool // the server said "expired", and not just "no"
}

// A finalError is any error of a Renewer's that is not an expiry.
type finalError struct {
	mark
	final
}
