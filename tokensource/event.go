package tokensource

import (
	"context"
	"log/slog"
	"time"

	"github.com/credfresh/credfresh/internal/lifetime"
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
	EventClosed      EventKind = "closed"       // Close was called; always the last event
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

// note prepares an event, which must be announced once mu is released. It
// returns nil after Close.
func (r *Renewer[T]) note(now lifetime.Instant, e Event, warn bool) *notice {
	if r.closed {
		return nil
	}
	r.unannounced++
	n := &notice{Event: e, warn: warn}
	n.Status = r.status(now)
	if held := r.held.Load(); held != nil {
		n.left = now.Until(held.plan.End)
	}
	return n
}

func (r *Renewer[T]) announce(n *notice) {
	if n != nil {
		r.deliver(n)
		r.announced()
	}
}

// announced sends EventClosed if all else has now been delivered. Close cannot
// wait for that itself, since an observer may be its caller.
func (r *Renewer[T]) announced() {
	r.mu.Lock()
	r.unannounced--
	last := r.closed && r.unannounced == 0
	r.mu.Unlock()
	if last {
		r.deliver(&notice{Event: Event{Kind: EventClosed, Status: r.Status()}})
	}
}

// deliver logs n and passes it to the observers.
func (s *settings) deliver(n *notice) {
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
