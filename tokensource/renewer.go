package tokensource

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// A Renewer keeps one credential fresh. It is safe for concurrent use.
//
// It runs no goroutine between fetches, and stops renewing when nobody has
// used it since its last renewal, so one that is dropped need not be closed.
// Do not use a Renewer as the Source of another: it answers from its cache.
type Renewer[T any] struct {
	settings
	source Func[T]

	// A call that finds a fresh token touches only these.
	held     atomic.Pointer[grant[T]] // the latest token, even once expired; stored under mu
	used     atomic.Bool              // somebody has asked since the last renewal
	accepted atomic.Bool              // a request has gone through, and none was refused since
	wallJump atomic.Int64             // zero, except where a test moves the wall clock alone

	// mu covers the rest. It is never held over a fetch, a log line or an observer.
	mu           sync.Mutex
	flight       *flight       // the running fetch, if any
	fetchedAt    time.Time     // when the last fetch ended
	trouble      *trouble      // the failures since the last success, if any
	outage       outage        // the present spell of callers going without
	replacements throttle      // limits the fetches that refusals cause
	worked       bool          // the credential has worked at some time, so grace applies
	timer        *time.Timer   // starts the next background fetch
	changed      chan struct{} // closed when a fetch ends; nil if nobody is listening
	unannounced  int           // events that are noted and on their way to the observers
	closed       bool
}

// A grant is a token with its timetable. It is never modified.
type grant[T any] struct {
	token       Token[T]
	plan        lifetime.Plan
	repeated    bool // the Source was asked for a newer token and gave this one again
	replacement bool // the issuer made it after a server had refused the one before

	// stalled is set if the fetch did not put expiry off: it gave the same
	// token, or a new one capped at the same moment, as at a session's end. It
	// is the plan that first had this expiry.
	stalled *lifetime.Plan
}

// New returns a Renewer of the tokens that src fetches. It does no I/O: the
// first fetch happens when a token is first needed.
func New[T any](src Source[T], opts ...Option) *Renewer[T] {
	r := &Renewer[T]{settings: defaults(), source: src.Token}
	if named, ok := src.(fmt.Stringer); ok {
		WithName(named.String())(&r.settings)
	}
	for _, opt := range opts {
		opt(&r.settings)
	}
	return r
}

// Token returns a usable token. If one is held it returns at once, whatever
// the state of ctx. Otherwise it waits for a fetch, which all callers share,
// until ctx ends or the Renewer gives up: at once on a fatal error, after the
// retry budget on a passing one, or at the end of any grace.
//
// If a token had been held, giving up is an [*ExpiredTokenError]. Later calls
// get the same error, with at most one new attempt every 5 seconds, and
// succeed once the cause is gone.
func (r *Renewer[T]) Token(ctx context.Context) (Token[T], error) {
	// This spells out r.now, since two more calls would cost a tenth of the whole.
	if held := r.held.Load(); held != nil && r.used.Load() && lifetime.At(time.Now()).Jump(r.jumped()).Before(held.plan.Renew) {
		return held.token, nil
	}
	return r.await(ctx, &waiter[T]{patient: true})
}

func (r *Renewer[T]) now() lifetime.Instant { return lifetime.Now().Jump(r.jumped()) }

func (r *Renewer[T]) jumped() time.Duration { return time.Duration(r.wallJump.Load()) }

// Status describes a [Renewer] at one moment. It holds no secret.
type Status struct {
	Name          string
	Expiry        time.Time // of the latest token; zero before the first and after Close
	ExpiryAssumed bool      // Expiry is a guess
	RenewAt       time.Time // when the next renewal or retry is due; zero if Expiry is
	LastError     error     // why the last fetch failed; nil if it succeeded
}

// Status returns the Renewer's state. It does no I/O and does not count as use.
func (r *Renewer[T]) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status(r.now())
}

func (r *Renewer[T]) status(now lifetime.Instant) Status {
	s := Status{Name: r.name}
	if held := r.held.Load(); held != nil {
		s.Expiry, s.ExpiryAssumed = held.token.Expiry, held.token.ExpiryAssumed
		s.RenewAt = held.token.RenewAt
		if r.trouble != nil {
			s.RenewAt = now.Wall().Add(r.untilRenewal(held, now))
		}
	}
	if r.trouble != nil {
		s.LastError = r.fetchError()
	}
	return s
}

// Close drops the token, cancels a running fetch and waits for it to end.
// Waiting callers and later ones get a permanent error. Close may be called
// more than once, and always returns nil. It does not wait for observers, since
// one may be its caller: [EventClosed] marks their last call.
func (r *Renewer[T]) Close() error {
	r.mu.Lock()
	running, first := r.flight, !r.closed
	r.closed = true
	r.held.Store(nil)
	r.stopTimer()
	wake := r.takeListeners()
	if first {
		r.unannounced++ // EventClosed waits for the fetch too
	}
	r.mu.Unlock()

	wake()
	if running != nil {
		running.cancel()
		<-running.done
	}
	if first {
		r.announced()
	}
	return nil
}

var errClosed = Permanent(errors.New("the renewer is closed"))

// failed returns err as an error of this Renewer's.
func (s *settings) failed(err error) error {
	return &finalError{mark: mark{fmt.Errorf("%s: %w", s.name, err)}}
}
