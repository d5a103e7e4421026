package main

import (
	"context"
	"log/slog"

	"github.com/hashicorp/terraform-plugin-log/tflog"
)

// A tflogHandler sends a Renewer's log to Terraform's. tflog finds its logger
// in a context, and renewals run outside any call from Terraform, so the
// handler keeps the context of Configure.
type tflogHandler struct{ ctx context.Context }

func (h tflogHandler) Handle(_ context.Context, record slog.Record) error {
	ctx := h.ctx
	for attr := range record.Attrs {
		ctx = tflog.SetField(ctx, attr.Key, attr.Value.Resolve().String())
	}
	if record.Level >= slog.LevelWarn {
		tflog.Warn(ctx, record.Message)
	} else {
		tflog.Debug(ctx, record.Message)
	}
	return nil
}

func (h tflogHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.ctx = tflog.SetField(h.ctx, attr.Key, attr.Value.Resolve().String())
	}
	return h
}

// WithGroup keeps fields flat, as tflog's are.
func (h tflogHandler) WithGroup(string) slog.Handler { return h }

// Enabled leaves the filtering to TF_LOG.
func (tflogHandler) Enabled(context.Context, slog.Level) bool { return true }
