package tokensource

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/credfresh/credfresh/internal/lifetime"
)

const (
	// attemptGap is the time between fetches once there is little hope in them.
	attemptGap = 5 * time.Second
	// warningGap is the time between warnings about one and the same trouble.
	warningGap = time.Minute
)

// trouble is a run of failed fetches.
type trouble struct {
	first, last *failure
	fatal       *failure // the latest fatal one, if any

	backoff backoff.BackOff
	delay   time.Duration // the backoff's latest step
	retryAt time.Time     // of the next background fetch
	warnAt  time.Time     // no warning is repeated before this
}

// addFailure records a failed fetch, and reports whether it deserves a
// warning. It needs mu held, as do the other methods here.
func (r *Renewer[T]) addFailure(f *failure, now lifetime.Instant) (warn bool) {
	if r.trouble == nil {
		r.trouble = &trouble{first: f, backoff: backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(500*time.Millisecond),
			backoff.WithMultiplier(2),
			backoff.WithMaxInterval(time.Minute),
			backoff.WithMaxElapsedTime(0), // giving up is for waiters to decide
		)}
	}
	t, held := r.trouble, r.held.Load()
	warn = !now.Mono().Before(t.warnAt) || f.fatal && t.fatal == nil
	if warn {
		t.warnAt = now.Mono().Add(warningGap)
	}
	t.last, t.delay = f, t.backoff.NextBackOff()
	if f.fatal {
		t.fatal = f
	}

	wait := max(t.delay, f.pause)
	if held != nil {
		if lastChance := now.Until(held.plan.Cutoff) - held.plan.Margin(); lastChance > 0 {
			wait = min(wait, lastChance)
		}
	}
	t.retryAt = now.Mono().Add(wait)

	// A fatal error at the start goes straight to the caller, who reports it.
	return warn && (held != nil || !f.fatal)
}

// cause joins the failures that explain the trouble, so that a late symptom
// does not hide how it began.
func (t *trouble) cause() error {
	err, told := t.first.cause, t.first
	for _, f := range []*failure{t.fatal, t.last} {
		if f != nil && f.cause.Error() != told.cause.Error() && f.cause.Error() != t.first.cause.Error() {
			err, told = fmt.Errorf("%w; later: %w", err, f.cause), f
		}
	}
	return err
}

// fetchError describes the trouble for its own sake, whatever is held.
func (r *Renewer[T]) fetchError() error {
	switch t := r.trouble; {
	case t.fatal == nil:
		return r.failed(fmt.Errorf("cannot get a token for now: %w", t.cause()))
	case t.fatal.ended == nil:
		return r.failed(Permanent(fmt.Errorf("cannot get a token: %w", t.cause())))
	default:
		return r.expiredError(nil)
	}
}

var errNoOther = errors.New("the source has no other token")

// expiredError says that the credential is at its end. refusal is the
// server's error, if a server said so first.
func (r *Renewer[T]) expiredError(refusal error) *ExpiredTokenError {
	e := &ExpiredTokenError{Source: r.name, Err: errNoOther, settled: true}
	held, hint := r.held.Load(), "log in again or renew the credential"
	if held != nil {
		hint = cmp.Or(held.token.Hint, hint)
		// A token that is refused early has shown its stated expiry to be wrong.
		e.spent = !r.now().Before(held.plan.Cutoff)
		if !held.plan.Assumed && (refusal == nil || e.spent) {
			e.Expiry = held.token.Expiry
		}
	}
	if t := r.trouble; t != nil {
		e.Err = t.cause()
		switch {
		case t.fatal == nil && t.last.answered:
		case t.fatal == nil:
			e.Outage, hint = true, "check the network and the issuer, then try again"
		case t.fatal.ended == nil:
			hint = "correct that, then try again"
		default:
			e.Outage, hint = t.fatal.ended.Outage, cmp.Or(t.fatal.ended.Hint, hint)
			e.Expiry = cmp.Or(e.Expiry, t.fatal.ended.Expiry)
		}
	}
	if refusal != nil {
		e.Err = fmt.Errorf("the server refused the token (%w) and it cannot be replaced: %w", refusal, e.Err)
	}
	e.Hint = hint
	return e
}
