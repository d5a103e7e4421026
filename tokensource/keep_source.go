package tokensource

import (
	"context"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// KeepSource is for a [Source] that has come to hold what cannot be fetched
// again, such as a rotated refresh token. If a member of a [Group] is fetching
// under ctx, the Group then keeps that member however long it is idle: until
// [Group.Forget], or until a fetch says that the login has ended. The same goes
// for a member whose Source waits for this one, as under [Derive].
func KeepSource(ctx context.Context) {
	if info := fetchFrom(ctx); info != nil {
		info.renewer.keepSource()
	}
}

func (r *Renewer[T]) keepSource() { r.step(func(lifetime.Instant) { r.machine.irreplaceable = true }) }

// passOnKeepSource has a Renewer that is fetching under ctx keep its Source if r
// must, since that Source may be all that refers to r.
func (r *Renewer[T]) passOnKeepSource(ctx context.Context) {
	if fetchFrom(ctx) == nil {
		return
	}
	var irreplaceable bool
	r.step(func(lifetime.Instant) { irreplaceable = r.machine.irreplaceable })
	if irreplaceable {
		KeepSource(ctx)
	}
}
