package tokensource

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"
)

// warningLimits are a Group's. A failure comes just before a grace or a wind-down
// begins, so under one limit it would always hide the news of those.
type warningLimits struct{ waiting, windingDown, others warningLimit }

func (l *warningLimits) of(message string) *warningLimit {
	switch strings.TrimPrefix(message, logPrefix) {
	case messages[EventWaiting]:
		return &l.waiting
	case messages[EventWindingDown]:
		return &l.windingDown
	default:
		return &l.others
	}
}

// A warningLimit lets all the members of a Group warn once a minute between them.
type warningLimit struct {
	mu       sync.Mutex
	nextAt   time.Time
	withheld int
}

// allow reports whether a warning may be logged now, and if so, how many were
// withheld since the last.
func (l *warningLimit) allow(now time.Time) (withheld int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Before(l.nextAt) {
		l.withheld++
		return 0, false
	}
	withheld, l.withheld, l.nextAt = l.withheld, 0, now.Add(warningGap)
	return withheld, true
}

// A limitedHandler turns the warnings that are over its limit into debug lines.
type limitedHandler struct {
	slog.Handler
	limits *warningLimits
}

func (h limitedHandler) Handle(ctx context.Context, record slog.Record) error {
	if record.Level < slog.LevelWarn {
		return h.Handler.Handle(ctx, record)
	}
	switch withheld, ok := h.limits.of(record.Message).allow(time.Now()); {
	case !ok && !h.Enabled(ctx, slog.LevelDebug):
		return nil
	case !ok:
		record.Level = slog.LevelDebug
	case withheld > 0:
		record = record.Clone()
		record.AddAttrs(slog.Int("other_warnings", withheld))
	}
	return h.Handler.Handle(ctx, record)
}

func (h limitedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return limitedHandler{h.Handler.WithAttrs(attrs), h.limits}
}

func (h limitedHandler) WithGroup(name string) slog.Handler {
	return limitedHandler{h.Handler.WithGroup(name), h.limits}
}
