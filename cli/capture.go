package cli

import (
	"bytes"
	"strings"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/pattern"
)

// cappedWriter keeps up to maxStdout bytes, and calls overflow if more come.
type cappedWriter struct {
	kept       []byte
	overflow   func()
	overflowed bool
}

func (w *cappedWriter) Write(b []byte) (int, error) {
	if len(w.kept)+len(b) > maxStdout {
		w.overflowed = true
		w.overflow()
		return 0, errTooLong
	}
	w.kept = append(w.kept, b...)
	return len(b), nil
}

// tailWriter keeps at least the last keptStderr bytes.
type tailWriter struct {
	kept []byte
	cut  bool
}

func (w *tailWriter) Write(b []byte) (int, error) {
	w.kept = append(w.kept, b...)
	if len(w.kept) > 2*keptStderr {
		w.kept, w.cut = append(w.kept[:0], w.kept[len(w.kept)-keptStderr:]...), true
	}
	return len(b), nil
}

func (w *tailWriter) text() string {
	kept := w.kept
	if w.cut {
		// A secret that has lost its beginning might not be recognised.
		kept = bytes.TrimLeftFunc(kept, func(r rune) bool { return !endsLine(r) })
	}
	return plainText(kept)
}

// escapes matches a terminal's colour, cursor, title and character set codes.
var escapes = pattern.Lazy(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[()][0-B])`)

// plainText returns what a command printed without its byte-order mark and
// escape codes.
func plainText(printed []byte) string {
	text := input.Text(printed)
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return escapes().ReplaceAllString(text, "")
}

// lines returns the lines of text that are not blank, trimmed.
func lines(text string) []string {
	var found []string
	for line := range strings.FieldsFuncSeq(text, endsLine) {
		if line = strings.TrimSpace(line); line != "" {
			found = append(found, line)
		}
	}
	return found
}

// endsLine takes CR alone too, with which a progress bar redraws itself.
func endsLine(r rune) bool { return r == '\n' || r == '\r' }
