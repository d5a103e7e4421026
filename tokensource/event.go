package tokensource

import (
	"context"
	"log/slog"
	"time"
)

// An EventKind says what happened. Later releases may add kinds.
type EventKind string

// Each fetch ends in one of the first three kinds.
const (
	EventRenewed     EventKind = "renewed"      // a fetch gave a new token
	EventRepeated    EventKind = "repeated"     // a fetch gave the token already held
	EventFailed      EventKind = "failed"       // a fetch failed
	EventRefused     EventKind = "refused"      // a server refused a token
	EventWaiting     EventKind = "waiting"      // callers are waiting out the grace; sent once a minute
	EventGaveUp      EventKind = "gave up"      // callers are getting errors; sent once an outage
	EventWindingDown EventKind = "winding down" // WindDown cancelled its context
	EventDropped     EventKind = "dropped"      // its Group let go of it; the last event, unless it is used again
	EventClosed      EventKind = "closed"       // Close was called; always the last event
)

// An Event is something that happened to a [Renewer]. It holds no secret.
type Event struct {
	Kind EventKind

	// RenewerID tells Renewers of one name apart. No two that exist share one.
	RenewerID uintptr

	// Status is the Renewer's just after the event.
	Status Status

	// Duration is how long the fetch took or, for EventWaiting, how much
	// grace is left.
	Duration time.Duration

	// Err is what went wrong, if anything did.
	Err error
}

const logPrefix = "credfresh: "

var messages = map[EventKind]string{
	EventRenewed:     "got a new token",
	EventRepeated:    "the source has no newer token yet",
	EventFailed:      "could not renew the token",
	EventRefused:     "the server refused the token",
	EventWaiting:     "waiting for a new token",
	EventGaveUp:      "gave up waiting for a token",
	EventWindingDown: "winding down while the token still works",
	EventDropped:     "dropped from its group",
	EventClosed:      "closed",
}

// A loggedEvent is an Event with what its log line needs.
type loggedEvent struct {
	Event
	warn     bool
	timeLeft time.Duration // of the cached token
}

func (e loggedEvent) log(logger *slog.Logger) {
	ctx, level := context.Background(), slog.LevelDebug
	if e.warn {
		level = slog.LevelWarn
	}
	if !logger.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{slog.String("credential", e.Status.Name)}
	if e.Kind == EventWaiting {
		attrs = append(attrs, slog.Duration("grace_left", e.Duration.Round(time.Second)))
	} else if e.timeLeft > 0 {
		attrs = append(attrs, slog.Duration("time_left", e.timeLeft.Round(time.Second)))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.String("error", e.Err.Error()))
	}
	logger.LogAttrs(ctx, level, logPrefix+messages[e.Kind], attrs...)
}
