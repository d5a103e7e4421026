package tokensource

import "time"

// Jump moves the Renewer's wall clock, and not its monotonic clock or its
// timers. testing/synctest cannot do that.
func (r *Renewer[T]) Jump(d time.Duration) { r.wallJump.Add(int64(d)) }

// WallNow reads the Renewer's wall clock.
func (r *Renewer[T]) WallNow() time.Time { return r.now().Wall() }
