package tokensource

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// A Renewer keeps one credential fresh. It is safe for concurrent use.
//
// It runs no goroutine between fetches, and stops renewing when nobody has
// used it since its last renewal, so one that is dropped need not be closed
// unless its Source says so. Do not use a Renewer as the Source of another: it
// answers from its cache. Use [Derive] instead.
type Renewer[T any] struct {
	// A call that finds a fresh token touches only these copies of the
	// machine's state. They are stored under mu.
	fresh     atomic.Pointer[cachedToken[T]]
	refusals  atomic.Uint32
	knownGood atomic.Bool

	source Func[T]
	member *groupMember // its place in a Group, if it is in one

	// mu covers the rest. It is never held over a fetch, a log line or an observer.
	mu         sync.Mutex
	machine    machine[T]
	running    *runningFetch
	timer      *time.Timer
	delivery   *deliveryRun  // nil unless events are on their way
	wallOffset time.Duration // zero, except where a test moves the wall clock alone
}

// New returns a Renewer of the tokens that src fetches. It does no I/O: the
// first fetch happens when a token is first needed.
func New[T any](src Source[T], opts ...Option) *Renewer[T] {
	s := newSettings(opts)
	return &Renewer[T]{source: src.Token, machine: machine[T]{settings: s, name: credentialName(s, src)}}
}

// Token returns a usable token. If one is cached it returns at once, whatever
// the state of ctx. Otherwise it waits for a fetch, which all callers share,
// until ctx ends or the Renewer gives up: at once on a fatal error, after the
// retry budget on a transient one, or at the end of any grace.
//
// If there had been a token, giving up is an [*ExpiredTokenError]. Later calls
// get the same error, with at most one new attempt every 5 seconds, and
// succeed once the cause is gone.
func (r *Renewer[T]) Token(ctx context.Context) (Token[T], error) {
	now := time.Now()
	if c := r.fresh.Load(); c != nil && c.plan.Renew.WallAfter(now) {
		return c.Token, nil
	}
	return tokenOf(r.slowToken(ctx))
}

// slowToken is the way to a token that the machine must hear of.
func (r *Renewer[T]) slowToken(ctx context.Context) (token *cachedToken[T], err error) {
	r.step(func(now lifetime.Instant) { token = r.machine.callerCame(now) })
	if token != nil {
		return token, nil
	}
	return r.await(ctx, &waiter[T]{need: needToken})
}

func tokenOf[T any](c *cachedToken[T], err error) (Token[T], error) {
	if err != nil {
		return Token[T]{}, err
	}
	return c.Token, nil
}

// Replace is for a caller who learns that a token was refused and has no
// [Call] to report it to. It returns the cached token if that is no longer the
// refused one. Otherwise it makes one fetch, with no retry and no grace, and may
// return the same token again.
//
// Refusals cause at most 12 fetches a minute, and none for 5 seconds after one
// that did not help. Past that, Replace repeats its last answer.
func (r *Renewer[T]) Replace(ctx context.Context, refused Token[T]) (Token[T], error) {
	r.step(func(now lifetime.Instant) { r.machine.serverRefused(now, refused, nil, false) })
	return tokenOf(r.await(ctx, &waiter[T]{need: needAnyReplacement, old: &refused}))
}

// Renew is for a caller who needs a token with longer to live than old has, as
// for a presigned URL. It returns the cached token if that is no longer old.
// Otherwise it waits for one fetch, unless one has only just ended, and returns
// the token then cached, which may be old. It counts as no refusal, and fails
// only if ctx ends or no token is usable.
func (r *Renewer[T]) Renew(ctx context.Context, old Token[T]) (Token[T], error) {
	return tokenOf(r.await(ctx, &waiter[T]{need: needNewer, old: &old}))
}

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
	var status Status
	r.step(func(now lifetime.Instant) { status = r.machine.status(now) })
	return status
}

// Close drops the token, cancels a running fetch and waits for it to end.
// Waiting callers and later ones get a permanent error. Close may be called
// more than once, also by an observer, and always returns nil. An observer that
// is busy does not hold it up, and [EventClosed] marks its last call.
func (r *Renewer[T]) Close() error {
	r.beginClose()()
	if r.member == nil {
		r.machine.closeDelays.wait()
	}
	return nil
}

// beginClose closes r and returns a function that waits for its work to end.
func (r *Renewer[T]) beginClose() (wait func()) {
	var (
		running       *runningFetch
		observersIdle bool
	)
	r.step(func(now lifetime.Instant) {
		running, observersIdle = r.running, r.delivery == nil
		r.machine.close(now)
	})
	if running != nil {
		running.cancel()
	}
	return func() {
		if running != nil {
			<-running.done
		}
		if observersIdle { // or else one of them may be the caller
			r.currentDelivery().wait(context.Background(), longestDeliveryWait)
		}
	}
}
