package tokensource

import (
	"errors"
	"time"
)

// Permanent marks an error from a [Source] as one that trying again will not
// mend, such as a wrong scope or password. While its token lasts, the Renewer
// asks again at half of what is left, 7 times in all. It returns nil if err is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{mark{err}}
}

// RetryAfter marks an error from a [Source] as one where the issuer asked for
// a pause of d. The Renewer honours up to 15 minutes, but still tries once
// just before its token expires. A [Group] slows down when several keys get one,
// even if d is zero. It returns nil if err is nil.
func RetryAfter(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return &pauseError{mark{err}, d}
}

// Refused marks an error for [Renewer.Do] or [Call.Report] as the server's
// word that the token has expired. It returns nil if err is nil.
func Refused(err error) error {
	if err == nil {
		return nil
	}
	return &refusalError{mark{err}, true}
}

// MaybeRefused marks an error for [Renewer.Do] or [Call.Report] as a "no" from
// the server that may or may not be about the token, such as a bare 401 or a
// failed database login. It returns nil if err is nil.
func MaybeRefused(err error) error {
	if err == nil {
		return nil
	}
	return &refusalError{mark{err}, false}
}

// IsFatal reports whether err is an [*ExpiredTokenError] or is [Permanent]:
// whether a job that gets it should stop. A service goes on if [IsOutage].
func IsFatal(err error) bool {
	var permanent *permanentError
	return errors.As(err, &permanent) || errors.Is(err, ErrExpiredToken)
}

// NeedsLogin reports whether err is an [*ExpiredTokenError] that is no outage,
// so that a person must do what its Hint says.
func NeedsLogin(err error) bool {
	var expired *ExpiredTokenError
	return errors.As(err, &expired) && !expired.Outage
}

// IsOutage reports whether err is a Renewer's word that the issuer is failing,
// with or without a first token, so that a later call may succeed with nobody
// acting. It is never true of the caller's own error, or of its context's.
func IsOutage(err error) bool {
	var marked outageMarker
	return errors.As(err, &marked) && marked.isOutage()
}

// An outageMarker is an error of a Renewer's. The outermost one speaks for
// those that it wraps, which may be a parent's.
type outageMarker interface{ isOutage() bool }

func (e *renewerError) isOutage() bool      { return e.outage }
func (e *ExpiredTokenError) isOutage() bool { return e.Outage }

// A mark adds a meaning to an error and leaves its text alone.
type mark struct {
	Err error // exported so that package redact can mask a copy
}

func (m mark) Error() string { return m.Err.Error() }
func (m mark) Unwrap() error { return m.Err }

type permanentError struct{ mark }

type pauseError struct {
	mark
	pause time.Duration
}

// A renewerError is any error of a Renewer's that is not an expiry. It makes
// the retry loops of the AWS and Azure SDKs stop.
type renewerError struct {
	mark
	outage bool
}

func (*renewerError) RetryableError() bool { return false }
func (*renewerError) NonRetriable()        {}
