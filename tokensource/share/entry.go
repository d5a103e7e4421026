package share

import (
	"context"
	"reflect"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

const (
	// clockSlack is how far ahead of this machine's clock an entry may be dated.
	// Beyond that, one of the clocks is wrong and the entry's age is unknown.
	clockSlack = time.Minute

	// repeatWindow is how long a fetch that brought nothing new speaks for others.
	repeatWindow = time.Second

	// failurePause is how long a failed renewal spares others who lack a token
	// from trying the same.
	failurePause = 30 * time.Second
)

// An entry is the outcome of one fetch. It is not modified once shared.
type entry[T any] struct {
	token tokensource.Token[T]
	// fetchedAt also orders the entries of a key: each is dated after the one
	// it replaces, even if the clocks say otherwise.
	fetchedAt time.Time
	failedAt  time.Time // when a renewal of it last failed, if one has
}

// newEntry returns the entry for a token that has just arrived, to follow the
// earlier ones, which may be nil.
//
// It writes down the expiry and lifetime as they are known now, since a
// process that comes later cannot tell how long the token had when it was new.
func newEntry[T any](ctx context.Context, token tokensource.Token[T], earlier ...*entry[T]) *entry[T] {
	now := time.Now().Round(0)
	e := &entry[T]{token: token, fetchedAt: now}
	scheduled, _ := tokensource.Schedule(ctx, token, now)
	t := &e.token
	if !t.RenewAt.IsZero() && !t.Expiry.IsZero() && !t.ExpiryAssumed {
		t.RenewAt = t.RenewAt.Add(scheduled.Expiry.Sub(t.Expiry)) // it is on the same clock
	}
	t.Expiry, t.IssuedAt, t.ExpiryAssumed = scheduled.Expiry, scheduled.IssuedAt, scheduled.ExpiryAssumed

	for _, prev := range earlier {
		if prev == nil || !prev.plausiblyDated(now) {
			continue
		}
		if !e.fetchedAt.After(prev.fetchedAt) {
			e.fetchedAt = prev.fetchedAt.Add(time.Nanosecond)
		}
		// A token that comes again is no younger for it.
		if e.same(prev) && !t.ExpiryAssumed && !prev.token.ExpiryAssumed {
			t.IssuedAt = prev.token.IssuedAt
			if prev.token.Expiry.Before(t.Expiry) {
				t.Expiry = prev.token.Expiry
			}
		}
	}
	return e
}

// serves reports whether e can answer a process that began to ask at the given
// time, and whose last answer, if any, will no longer do.
func (e *entry[T]) serves(last *entry[T], asked time.Time) bool {
	switch {
	case e == nil || !e.plausiblyDated(time.Now()):
		return false
	case last == nil:
		return true
	case !e.fetchedAt.After(last.fetchedAt) && last.plausiblyDated(time.Now()):
		return false
	default:
		return !e.same(last) || e.fetchedAt.After(asked.Add(-repeatWindow))
	}
}

func (e *entry[T]) plausiblyDated(now time.Time) bool { return e.fetchedAt.Before(now.Add(clockSlack)) }

// due reports whether it is time to renew e.
func (e *entry[T]) due(ctx context.Context) bool {
	scheduled, _ := tokensource.Schedule(ctx, e.token, e.fetchedAt)
	return !time.Now().Before(scheduled.RenewAt)
}

// usable reports whether a Renewer would accept e.
func (e *entry[T]) usable(ctx context.Context) bool {
	_, usableUntil := tokensource.Schedule(ctx, e.token, e.fetchedAt)
	return time.Now().Before(usableUntil)
}

// failedRecently reports whether another process has just failed to renew e.
func (e *entry[T]) failedRecently() bool { return time.Since(e.failedAt).Abs() < failurePause }

// same reports whether e is the earlier token again. A lease that has been
// extended, by more than the rounding of a countdown, is a new one.
func (e *entry[T]) same(earlier *entry[T]) bool {
	if earlier == nil || !reflect.DeepEqual(e.token.Value, earlier.token.Value) {
		return false
	}
	t := e.token
	rounding := min(2*time.Second, t.Expiry.Sub(t.IssuedAt)/4)
	extended := (t.Leased || earlier.token.Leased) && t.Expiry.Sub(earlier.token.Expiry) > rounding
	return !extended
}

func (e *entry[T]) empty() bool {
	_, usableUntil := tokensource.Schedule(context.Background(), e.token, e.fetchedAt)
	return usableUntil.IsZero()
}
