package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"sync"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

const dotsPerRow = 60

// A timeline draws a row for each event and a dot for each answered poll.
type timeline struct {
	out   io.Writer
	start time.Time

	mu    sync.Mutex // covers the rest, and out
	dots  int        // in the unfinished row
	cause string     // of the failing renewals, as last drawn
	count tally
}

type tally struct{ polls, failedPolls, tokens, failedFetches int }

func newTimeline(out io.Writer) *timeline { return &timeline{out: out, start: time.Now()} }

// options make a Renewer report to the timeline instead of the log.
func (t *timeline) options() []tokensource.Option {
	return []tokensource.Option{tokensource.WithObserver(t.observe), tokensource.WithLogger(slog.New(slog.DiscardHandler))}
}

func (t *timeline) observe(e tokensource.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	left := max(0, time.Until(e.Status.Expiry)).Round(100 * time.Millisecond)
	switch e.Kind {
	case tokensource.EventRenewed:
		t.count.tokens++
		t.cause = ""
		t.row("token", fmt.Sprintf("#%d, good for %s", t.count.tokens, left))
	case tokensource.EventRepeated:
		t.row("token", fmt.Sprintf("#%d again, %s left", t.count.tokens, left))
	case tokensource.EventFailed:
		t.count.failedFetches++
		t.row("warning", fmt.Sprintf("no new token, %s left", left))
		t.explain(e.Err)
	case tokensource.EventRefused:
		t.row("warning", "the server refused the token")
	}
}

func (t *timeline) polled(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count.polls++
	if err != nil {
		t.count.failedPolls++
		t.row("FAILED", brief(err))
		return
	}
	if t.dots == dotsPerRow {
		t.endDots()
	}
	if t.dots == 0 {
		fmt.Fprintf(t.out, "%8s  %-8s ", "", "polls")
	}
	t.dots++
	fmt.Fprint(t.out, ".")
}

// ended draws how polling ended, with the totals so far.
func (t *timeline) ended(err error) {
	label, how := "done", "the operation succeeded"
	if errors.Is(err, tokensource.ErrExpiredToken) {
		label, how = "stopped", "ExpiredTokenError"
	} else if err != nil {
		label, how = "stopped", "the operation was not seen to succeed"
	}
	count := t.tally()
	t.note(label, fmt.Sprintf("%s (polls: %d, failed: %d, tokens: %d)", how, count.polls, count.failedPolls, count.tokens))
}

func (t *timeline) note(label, text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.row(label, text)
}

func (t *timeline) tally() tally {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count
}

// explain draws why renewals fail, once for each cause. It needs mu held, as
// do row and endDots.
func (t *timeline) explain(err error) {
	lines := []string{brief(err)}
	var expired *tokensource.ExpiredTokenError
	if errors.As(err, &expired) {
		lines = []string{brief(expired.Err), expired.Hint}
	}
	if lines[0] == t.cause {
		return
	}
	t.cause = lines[0]
	for _, line := range lines {
		fmt.Fprintf(t.out, "%18s %s\n", "", line)
	}
}

func (t *timeline) row(label, text string) {
	t.endDots()
	fmt.Fprintf(t.out, "%7.1fs  %-8s %s\n", time.Since(t.start).Seconds(), label, text)
}

func (t *timeline) endDots() {
	if t.dots > 0 {
		fmt.Fprintln(t.out)
		t.dots = 0
	}
}

var entraMessage = regexp.MustCompile(`AADSTS\d+: .*?\.\B`)

// brief shortens an error from Entra to its first sentence, to fit a row.
func brief(err error) string {
	return cmp.Or(entraMessage.FindString(err.Error()), err.Error())
}
