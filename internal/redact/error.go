package redact

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
)

const (
	// longestError keeps an error that quotes a whole page from holding up a
	// fetch while it is masked, and from filling the log.
	longestError = 16 << 10
	cutNote      = " [cut at 16 KiB]"
)

// Error returns err itself if neither it nor any error that it wraps shows a
// secret or is over 16 KiB long. Otherwise it returns a stand-in with masked
// and shortened text. errors.Is and errors.As still see through the stand-in,
// but it does not unwrap, so that code which prints each cause in turn finds
// nothing.
func Error(err error, known ...string) error {
	if clean(err, known) {
		return err
	}
	return &masked{text: shortened(err.Error(), known), original: func() error { return err }}
}

// shortened masks the start of text. It cuts between words, and after masking
// the known secrets, since half a secret might not be recognised.
func shortened(text string, known []string) string {
	if text = maskKnown(text, known); len(text) <= longestError {
		return Text(text)
	}
	end := strings.LastIndexFunc(text[:longestError], unicode.IsSpace)
	return strings.TrimSpace(Text(text[:max(end, 0)]) + cutNote)
}

func clean(err error, known []string) bool {
	if err == nil {
		return true
	}
	if text := err.Error(); len(text) > longestError || Text(text, known...) != text {
		return false
	}
	if tree, ok := err.(interface{ Unwrap() []error }); ok {
		for _, branch := range tree.Unwrap() {
			if !clean(branch, known) {
				return false
			}
		}
	}
	return clean(errors.Unwrap(err), known)
}

type masked struct {
	text     string
	original func() error // a function, which no dump by reflection can look into
}

func (m *masked) Error() string        { return m.text }
func (m *masked) GoString() string     { return strconv.Quote(m.text) }
func (m *masked) Is(target error) bool { return errors.Is(m.original(), target) }
func (m *masked) As(target any) bool   { return errors.As(m.original(), target) }
