package tokensource

import (
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// Jump moves the Renewer's wall clock, and not its monotonic clock or its
// timers. testing/synctest cannot do that.
func (r *Renewer[T]) Jump(d time.Duration) { r.step(func(lifetime.Instant) { r.wallOffset += d }) }

// WallNow reads the Renewer's wall clock.
func (r *Renewer[T]) WallNow() (wall time.Time) {
	r.step(func(now lifetime.Instant) { wall = now.Wall() })
	return wall
}
