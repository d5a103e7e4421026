package tokensource

import (
	"errors"

	"github.com/credfresh/credfresh/internal/redact"
)

type refusalError struct {
	mark
	certain bool // the server said "expired", and not just "no"
}

// A reportedError has been through Report, so its marks are used up.
type reportedError struct{ mark }

// A refusalHolder says whether it and all that it wraps are a refusal. Marks
// inside an error that a Renewer returned are not: they were about another token.
type refusalHolder interface{ refusal() *refusalError }

func (e *refusalError) refusal() *refusalError    { return e }
func (*reportedError) refusal() *refusalError     { return nil }
func (*renewerError) refusal() *refusalError      { return nil }
func (*ExpiredTokenError) refusal() *refusalError { return nil }

// refusalIn returns the mark on err, or nil. Unlike errors.As alone, it goes on
// to the next of several joined errors if one holds no refusal.
func refusalIn(err error) *refusalError {
	switch err := err.(type) { //nolint:errorlint // this is the walk itself
	case nil:
		return nil
	case refusalHolder:
		return err.refusal()
	case interface{ Unwrap() error }:
		return refusalIn(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, branch := range err.Unwrap() {
			if refusal := refusalIn(branch); refusal != nil {
				return refusal
			}
		}
		return nil
	}
	var holder refusalHolder // a masked error shows what it wraps only through As
	if errors.As(err, &holder) {
		return holder.refusal()
	}
	return nil
}

// reported returns result, which holds refusal, as it may leave Report: with
// no secret, and as no refusal to an outer Call.
func reported(result error, refusal *refusalError, secrets []string) error {
	if result == error(refusal) { //nolint:errorlint // with nothing around the mark, the caller gets its very own error
		result = refusal.Err
	}
	if result = redact.Error(result, secrets...); refusalIn(result) != nil {
		result = &reportedError{mark{result}}
	}
	return result
}
