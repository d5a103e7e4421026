package tokensource

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

var (
	errClosed  = Permanent(errors.New("the renewer is closed"))
	errNoOther = errors.New("the source has no other token")
)

// namedError returns err as an error of this Renewer's.
func (m *machine[T]) namedError(err error) *renewerError {
	return &renewerError{mark: mark{fmt.Errorf("%s: %w", m.name, err)}}
}

// fetchError describes the failures for their own sake, whatever is cached.
func (m *machine[T]) fetchError(now lifetime.Instant) error {
	s := m.failing()
	switch f := s.decisive(); f.kind {
	case loginEnded, parentOutage:
		return m.expiredError(now, nil)
	case permanent:
		return m.namedError(Permanent(fmt.Errorf("cannot get a token: %w", s.cause())))
	default:
		err := m.namedError(fmt.Errorf("cannot get a token for now: %w", s.cause()))
		err.outage = f.kind == transient
		return err
	}
}

// expiredError says that the credential is at its end. refusal is the
// server's error, if a server said so first.
func (m *machine[T]) expiredError(now lifetime.Instant, refusal error) *ExpiredTokenError {
	e := &ExpiredTokenError{Source: m.name, Hint: "log in again or renew the credential", Err: errNoOther, fromRenewer: true}
	if m.token != nil {
		e.Hint = cmp.Or(m.token.Hint, e.Hint)
		// A token that is refused early has shown its stated expiry to be wrong.
		e.outOfUse = !now.Before(m.token.plan.Cutoff)
		if !m.token.plan.Assumed && (refusal == nil || e.outOfUse) {
			e.Expiry = m.token.Expiry
		}
	}

	if s := m.failing(); s != nil {
		f := s.decisive()
		e.Err, e.Hint, e.Expiry = s.cause(), cmp.Or(f.hint, e.Hint), cmp.Or(e.Expiry, f.expiry)
		e.Outage = f.kind == transient || f.kind == parentOutage
	} else if m.fetchOverdue(now) {
		e.Err = fmt.Errorf("a fetch has had no answer for %v", now.Mono().Sub(m.fetch.since).Round(time.Second))
		e.Hint, e.Outage = hintCheckNetwork, true
	}
	if refusal != nil {
		e.Err = fmt.Errorf("the server refused the token (%w) and it cannot be replaced: %w", refusal, e.Err)
	}
	return e
}

// noticeableQueueTime is more than it takes to start a fetch that has a slot at once.
const noticeableQueueTime = 50 * time.Millisecond

// interruptedError is the error of a wait that its own context ended. The
// failures are quoted and not wrapped, since the Renewer has not given up.
func (m *machine[T]) interruptedError(now lifetime.Instant, err error) error {
	var causes []string
	if s := m.failing(); s != nil {
		causes = append(causes, s.cause().Error())
	}
	if queuedFor := m.timeInQueue(now).Round(time.Millisecond); queuedFor >= noticeableQueueTime {
		causes = append(causes, fmt.Sprintf("its fetch spent %v in the group's queue, behind those of other keys", queuedFor))
	}
	if causes == nil {
		return err
	}
	return m.namedError(fmt.Errorf("%w while waiting for a token: %s", err, strings.Join(causes, "; ")))
}
