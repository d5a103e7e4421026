package command

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
)

// say tells the person something, on stderr.
func say(line string) { fmt.Fprintln(os.Stderr, "credfresh:", line) }

// A stderrHandler is a log handler that writes sentences, since they appear amid
// another program's output and a person has to act on them.
type stderrHandler struct {
	verbose bool
	advice  atomic.Pointer[string] // for the next warning
}

// adviseAtFirstWarning has advice added to the next warning, and to no other.
func adviseAtFirstWarning(advice string) {
	if h, ok := slog.Default().Handler().(*stderrHandler); ok {
		h.advice.Store(&advice)
	}
}

func (h *stderrHandler) Enabled(_ context.Context, level slog.Level) bool {
	return h.verbose || level >= slog.LevelWarn
}

func (h *stderrHandler) Handle(_ context.Context, record slog.Record) error {
	var credential, cause string
	line := strings.TrimPrefix(record.Message, "credfresh: ")
	for attr := range record.Attrs {
		switch value := attr.Value.String(); attr.Key {
		case "credential":
			credential = value
		case "error":
			cause = value
		case "time_left":
			line += " (" + value + " left)"
		case "grace_left":
			line += " (giving up in " + value + ")"
		}
	}
	if credential != "" && !strings.HasPrefix(cause, credential) {
		line += ": " + credential
	}
	if cause != "" {
		line += ": " + cause
	}
	if record.Level >= slog.LevelWarn {
		if advice := h.advice.Swap(nil); advice != nil {
			line += " (" + *advice + ")"
		}
	}
	say(line)
	return nil
}

// The library logs flat records, so there is nothing to keep from these two.

func (h *stderrHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h *stderrHandler) WithGroup(string) slog.Handler      { return h }
