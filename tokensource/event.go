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
	EventClosed      EventKind = "closed"       // Close was called
)

// An Event is something that happened to a [Renewer]. It holds no secret.
type Event struct {
	Kind EventKind

	// Status is the Renewer's just after the event.
	Status Status

	// Duration is how long the fetch took or, for EventWaiting, how much
	// grace is left.
	Duration time.Duration

	// Err is what went wrong, if anything did.
	Err error
}

var messages = map[EventKind]string{
	EventRenewed:     "got a new token",
	EventRepeated:    "the source has no newer token yet",
	EventFailed:      "could not renew the token",
	EventRefused:     "the server refused the token",
	EventWaiting:     "waiting for a new token",
	EventGaveUp:      "gave up waiting for a token",
	EventWindingDown: "winding down while the token still works",
	EventClosed:      "closed",
}

// A notice is an Event that was noted under the lock, to be announced outside it.
type notice struct {
	Event
	warn bool
	left time.Duration // of the held token
}

func (s *settings) log() *slog.Logger {
	if s.logger == nil {
		return slog.Default()
	}
	return s.logger
}

// announce logs n, if there is one, and passes it to the observers.
func (s *settings) announce(n *notice) {
	if n == nil {
		return
	}
	level := slog.LevelDebug
	if n.warn {
		level = slog.LevelWarn
	}
	if ctx := context.Background(); s.log().Enabled(ctx, level) {
		s.log().LogAttrs(ctx, level, "credfresh: "+messages[n.Kind], n.attrs()...)
	}
	for _, observe := range s.observers {
		observe(n.Event)
	}
}

func (n *notice) attrs() []slog.Attr {
	attrs := []slog.Attr{slog.String("credential", n.Status.Name)}
	if n.Kind == EventWaiting {
		attrs = append(attrs, slog.Duration("grace_left", n.Duration.Round(time.Second)))
	} else if n.left > 0 {
		attrs = append(attrs, slog.Duration("time_left", n.left.Round(time.Second)))
	}
	if n.Err != nil {
		attrs = append(attrs, slog.String("error", n.Err.Error()))
	}
	return attrs
}
