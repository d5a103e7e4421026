package tokensource

import (
	"log/slog"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

const defaultName = "credential"

// An Option changes one of a [Renewer]'s defaults.
type Option func(*settings)

type settings struct {
	name         string
	rules        lifetime.Rules
	grace        time.Duration
	fetchTimeout time.Duration
	retryBudget  time.Duration
	logger       *slog.Logger // nil means whatever slog.Default is at the time
	observers    []func(Event)
}

func defaults() settings {
	return settings{
		name:         defaultName,
		rules:        lifetime.DefaultRules(),
		fetchTimeout: time.Minute,
		retryBudget:  30 * time.Second,
	}
}

// WithName names the credential in errors, logs and events. The default is
// the result of the Source's String method, if it has one.
func WithName(name string) Option {
	return func(s *settings) {
		if name != "" {
			s.name = name
		}
	}
}

// WithGrace makes callers wait up to d for a person to log in again, rather
// than fail, when the credential ends in the middle of a run. Meanwhile the
// Source is asked every 5 seconds and a warning says what to do.
//
// All callers share one deadline per outage. Grace applies only once the
// credential has worked, which is when a request under [Renewer.Do] or
// [Transport] went through or a token lived to its stated expiry. A credential
// that is expired from the start fails at once.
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

// WithRetryBudget sets for how long passing errors are retried while callers
// wait for a token. The default is 30 seconds; zero allows one attempt.
func WithRetryBudget(d time.Duration) Option {
	return func(s *settings) { s.retryBudget = max(d, 0) }
}

// WithLogger sends the log to logger instead of [slog.Default]. Trouble is
// logged as warnings, and healthy operation at debug level.
func WithLogger(logger *slog.Logger) Option {
	return func(s *settings) { s.logger = logger }
}

// WithObserver has observe called with every [Event], after any observers
// given earlier. It runs outside the Renewer's lock, possibly on several
// goroutines at once. Callers who are waiting for a token wait for it too, so
// it should be quick.
func WithObserver(observe func(Event)) Option {
	return func(s *settings) {
		if observe != nil {
			s.observers = append(s.observers, observe)
		}
	}
}
