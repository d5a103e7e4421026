// Package fetchlog carries a Renewer's logger to its Source, so that a
// Source's warnings go where the Renewer's do.
package fetchlog

import (
	"context"
	"log/slog"
)

type key struct{}

// With returns a context that carries logger.
func With(ctx context.Context, logger *slog.Logger) context.Context {
	return context.WithValue(ctx, key{}, logger)
}

// From returns the logger of the Renewer that is fetching under ctx, or the
// default logger if there is none.
func From(ctx context.Context) *slog.Logger {
	if logger, ok := ctx.Value(key{}).(*slog.Logger); ok {
		return logger
	}
	return slog.Default()
}
