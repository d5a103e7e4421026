package redact

import (
	"strings"
	"unicode"
)

const (
	// longestText keeps an error that quotes a whole page from holding up a
	// fetch while it is masked, and from filling the log.
	longestText = 16 << 10
	cutNote     = " [cut at 16 KiB]"
)

// FirstLine returns up to limit bytes of the first line of text, masked.
func FirstLine(text string, limit int, known ...string) string {
	text = strings.TrimSpace(maskStart(text, known))
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		text = text[:end]
	}
	return Head(text, limit)
}

// Head returns the first limit bytes of text as a [Line]. Mask text first:
// half a secret might not be recognised.
func Head(text string, limit int) string {
	if text = Line(text); len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

// Tail is like [Head] for the last limit bytes.
func Tail(text string, limit int) string {
	if text = Line(text); len(text) > limit {
		text = "..." + text[len(text)-limit:]
	}
	return strings.ToValidUTF8(text, "")
}

// Line joins the words of text, so that it can forge no log line and move no
// cursor.
func Line(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// maskStart masks the first 16 KiB of text and drops the rest. It cuts between
// words, and after masking the known secrets, so that it halves none.
func maskStart(text string, known []string) string {
	if text = maskKnown(text, known); len(text) <= longestText {
		return Text(text)
	}
	end := strings.LastIndexFunc(text[:longestText], unicode.IsSpace)
	return strings.TrimSpace(Text(text[:max(end, 0)]) + cutNote)
}
