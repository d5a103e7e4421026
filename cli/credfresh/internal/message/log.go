package message

import (
	"context"
	"log/slog"
	"slices"
	"strings"
)

// reportedEvents are the library's log messages that [Renewals] or the command's last word put better.
var reportedEvents = []string{
	"could not renew the token", "the server refused the token", "waiting for a new token",
	"gave up waiting for a token", "winding down while the token still works",
}

// NewLogger returns a logger that writes sentences, since they appear amid another
// program's output. It shows only warnings, unless verbose is true at the time.
func NewLogger(verbose *bool) *slog.Logger { return slog.New(handler{verbose: verbose}) }

type handler struct {
	verbose *bool
	attrs   []slog.Attr
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool {
	return *h.verbose || level >= slog.LevelWarn
}

func (h handler) Handle(_ context.Context, record slog.Record) error {
	line := strings.TrimPrefix(record.Message, "credfresh: ")
	if !*h.verbose && slices.Contains(reportedEvents, line) {
		return nil
	}
	var credential, cause string
	var details []string
	for _, attr := range slices.AppendSeq(slices.Clip(h.attrs), record.Attrs) {
		switch value := attr.Value.Resolve().String(); attr.Key {
		case "credential":
			credential = value
		case "error":
			cause = value
		default:
			details = append(details, strings.ReplaceAll(attr.Key, "_", " ")+" "+value)
		}
	}
	if details != nil {
		line += " (" + strings.Join(details, ", ") + ")"
	}
	if credential != "" && !strings.HasPrefix(cause, credential) {
		line += ": " + credential
	}
	if cause != "" {
		line += ": " + cause
	}
	Say(line)
	return nil
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.verbose, slices.Concat(h.attrs, attrs)}
}

// WithGroup has nothing to keep, since the library logs flat records.
func (h handler) WithGroup(string) slog.Handler { return h }
