package redact

import (
	"errors"
	"reflect"
	"strconv"
	"strings"
)

// Error returns err itself if neither it nor any error that it wraps shows a
// secret or is over 16 KiB long. Otherwise it returns a stand-in with masked
// and shortened text.
//
// The stand-in does not unwrap, so code that prints each cause in turn finds
// nothing. errors.Is and errors.As see through it, so every mark still counts.
// Where errors.As finds one of this module's errors, it gets a masked copy.
func Error(err error, known ...string) error {
	return maskerOf(known).error(err)
}

// Reword returns a stand-in for err, as [Error] does, that says text instead:
// masked, on one line with no full stop, and cut to limit bytes.
func Reword(err error, text string, limit int, known ...string) error {
	m := maskerOf(known)
	return m.standIn(err, Head(strings.TrimSuffix(Line(m.mask(text)), "."), limit))
}

// A masker holds the rules by which one error, and all inside it, is masked.
type masker struct {
	mask    func(text string) string
	shorten func(masked string) string // only for text that mask has changed
}

func maskerOf(known []string) masker {
	return masker{
		mask:    func(text string) string { return maskStart(text, known) },
		shorten: func(text string) string { return text },
	}
}

func (m masker) text(text string) string {
	if masked := m.mask(text); masked != text {
		return m.shorten(masked)
	}
	return text
}

func (m masker) error(err error) error {
	if m.clean(err) {
		return err
	}
	// Masking our own error field by field keeps the hint at its end, and makes
	// the stand-in read the same as the copy that errors.As finds.
	return m.standIn(err, m.text(m.copyIfOurs(err).Error()))
}

// clean reports whether err and all that it wraps can be shown as they are.
func (m masker) clean(err error) bool {
	if err == nil {
		return true
	}
	if text := err.Error(); m.mask(text) != text {
		return false
	}
	if tree, ok := err.(interface{ Unwrap() []error }); ok {
		for _, branch := range tree.Unwrap() {
			if !m.clean(branch) {
				return false
			}
		}
	}
	return m.clean(errors.Unwrap(err))
}

func (m masker) standIn(err error, text string) error {
	return &standIn{text, func() (masker, error) { return m, err }}
}

type standIn struct {
	text   string
	hidden func() (masker, error) // a function, which no dump by reflection can look into
}

func (s *standIn) Error() string    { return s.text }
func (s *standIn) GoString() string { return strconv.Quote(s.text) }

func (s *standIn) Is(target error) bool {
	_, original := s.hidden()
	return errors.Is(original, target)
}

func (s *standIn) As(target any) bool {
	m, original := s.hidden()
	if !errors.As(original, target) {
		return false
	}
	result := reflect.ValueOf(target).Elem()
	if found, ok := result.Interface().(error); ok && !m.clean(found) {
		result.Set(reflect.ValueOf(m.copyIfOurs(found)))
	}
	return true
}
