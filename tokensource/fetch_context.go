package tokensource

import (
	"context"
	"log/slog"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
)

// fetchInfo is what the context of a fetch says about its Renewer.
type fetchInfo struct {
	*settings
	renewer    interface{ keepSource() }
	forRefusal bool
}

type fetchKey struct{}

func withFetch(info *fetchInfo) context.Context {
	return context.WithValue(context.Background(), fetchKey{}, info)
}

// fetchFrom returns nil unless ctx is that of a fetch.
func fetchFrom(ctx context.Context) *fetchInfo {
	info, _ := ctx.Value(fetchKey{}).(*fetchInfo)
	return info
}

func rulesFrom(ctx context.Context) lifetime.Rules {
	if info := fetchFrom(ctx); info != nil {
		return info.rules
	}
	return lifetime.DefaultRules()
}

// Logger is for a [Source]. It returns the logger of the Renewer that is
// fetching under ctx, or [slog.Default] if none is.
func Logger(ctx context.Context) *slog.Logger {
	if info := fetchFrom(ctx); info != nil {
		return info.log()
	}
	return slog.Default()
}

// Schedule is for a [Source] with a store behind it, which must tell whether a
// stored token will still do. It returns token as the Renewer that is fetching
// under ctx would have handed it out had it arrived at fetchedAt, with Expiry,
// IssuedAt and RenewAt set and no jitter, and the time at which that Renewer
// would stop handing it out. That time is zero for an empty token.
//
// Outside a fetch it goes by the default options. It does no I/O.
func Schedule[T any](ctx context.Context, token Token[T], fetchedAt time.Time) (scheduled Token[T], usableUntil time.Time) {
	plan := lifetime.Make(lifetime.At(fetchedAt), token.claim(), nil, rulesFrom(ctx), 0)
	if !token.empty() {
		usableUntil = plan.Cutoff.Wall()
	}
	return token.scheduled(plan), usableUntil
}
