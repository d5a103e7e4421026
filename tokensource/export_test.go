package tokensource

import (
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// WithWallOffset shifts the Renewer's wall clock, and not its monotonic clock
// or its timers, by what offset returns. testing/synctest cannot do that.
func WithWallOffset(offset func() time.Duration) Option {
	return func(s *settings) {
		s.clock = func() lifetime.Instant { return lifetime.Now().Jump(offset()) }
	}
}
