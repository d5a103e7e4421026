package tokensource

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

const defaultName = "credential"

// An Option changes one of a [Renewer]'s defaults.
type Option func(*settings)

// settings are what a Group's members share, or a Renewer has to itself. The
// options are never modified once applied.
type settings struct {
	givenName     string
	rules         lifetime.Rules
	grace         time.Duration
	fetchTimeout  time.Duration
	retryBudget   time.Duration
	backoffJitter float64
	maxFetches    int          // zero lets a Group find its own pace
	logger        *slog.Logger // nil means whatever slog.Default is at the time
	observers     []func(Event)

	warnings    *warningLimits // a Group's
	closeDelays closeDelays
}

func newSettings(opts []Option) *settings {
	s := &settings{
		rules:         lifetime.DefaultRules(),
		fetchTimeout:  time.Minute,
		retryBudget:   30 * time.Second,
		backoffJitter: 0.5,
	}
	for _, opt := range opts {
		opt(s)
	}
	return s
}

func credentialName[T any](s *settings, src Source[T]) string {
	if named, ok := src.(fmt.Stringer); ok && s.givenName == "" {
		return cmp.Or(named.String(), defaultName)
	}
	return cmp.Or(s.givenName, defaultName)
}

func (s *settings) log() *slog.Logger {
	logger := s.logger
	if logger == nil {
		logger = slog.Default()
	}
	if s.warnings != nil {
		logger = slog.New(limitedHandler{logger.Handler(), s.warnings})
	}
	return logger
}

// WithName names the credential in errors, logs and events. The default is
// the result of the Source's String method, if it has one.
func WithName(name string) Option {
	return func(s *settings) {
		if name != "" {
			s.givenName = name
		}
	}
}

// WithGrace makes callers wait up to d for a person to log in again, rather
// than fail, when the credential ends in the middle of a run. Meanwhile the
// Source is asked every 5 seconds and a warning says what to do.
//
// All callers share one deadline per outage. Grace applies only once the
// credential has worked, which is when a request under [Renewer.Do] or
// a [Call] went through or a token lived to its stated expiry. A credential
// that is expired from the start fails at once. So does a call from another
// Renewer's Source, so give that Renewer a grace of its own.
func WithGrace(d time.Duration) Option {
	return func(s *settings) { s.grace = max(d, 0) }
}

// WithBuffer sets how long before its expiry a token is renewed, though never
// before half its lifetime. The default is 20 minutes.
func WithBuffer(d time.Duration) Option {
	return func(s *settings) { s.rules.Buffer = max(d, 0) }
}

// WithJitter renews each token earlier by a random time of up to d, and of at
// most half the wait, so that many Renewers do not all fetch together.
func WithJitter(d time.Duration) Option {
	return func(s *settings) { s.rules.Jitter = max(d, 0) }
}

// WithAssumedLifetime sets the lifetime of tokens that state no expiry. The
// default, also used if d is not positive, is 10 minutes.
func WithAssumedLifetime(d time.Duration) Option {
	return func(s *settings) {
		if d > 0 {
			s.rules.Assumed = d
		}
	}
}

// WithFetchTimeout limits each call to the Source. The default, also used if
// d is not positive, is 1 minute.
func WithFetchTimeout(d time.Duration) Option {
	return func(s *settings) {
		if d > 0 {
			s.fetchTimeout = d
		}
	}
}

// WithRetryBudget sets for how long transient errors are retried while callers
// wait for a token. The default is 30 seconds; zero allows one attempt.
func WithRetryBudget(d time.Duration) Option {
	return func(s *settings) { s.retryBudget = max(d, 0) }
}

// WithLogger sends the log to logger instead of [slog.Default]. Failures are
// logged as warnings, and healthy operation at debug level.
func WithLogger(logger *slog.Logger) Option {
	return func(s *settings) { s.logger = logger }
}

// WithObserver has observe called with every [Event], after any observers
// given earlier. A Renewer's events come one at a time and in order; those of
// different Renewers may come at once. observe may call the Renewer, and if it
// panics, that is logged.
//
// It should be quick. Callers who have waited for a token wait up to a second
// more for it, and if it falls 16,384 events behind, the oldest are lost.
func WithObserver(observe func(Event)) Option {
	return func(s *settings) {
		if observe != nil {
			s.observers = append(s.observers, observe)
		}
	}
}

// WithMaxFetches fixes the limit of a [Group] at n fetches at once.
// By default, and if n is not positive, a Group finds the number that its issuer
// can bear, from 16 to 1,024. [New] ignores it.
func WithMaxFetches(n int) Option {
	return func(s *settings) {
		if n > 0 {
			s.maxFetches = n
		}
	}
}
