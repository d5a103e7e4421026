package redact

import (
	"errors"
	"strconv"
)

// Error returns err itself if neither it nor any error that it wraps shows a
// secret. Otherwise it returns a stand-in with masked text. errors.Is and
// errors.As still see through the stand-in, but it does not unwrap, so that
// code which prints each cause in turn finds nothing.
func Error(err error, known ...string) error {
	if clean(err, known) {
		return err
	}
	return &masked{text: Text(err.Error(), known...), original: func() error { return err }}
}

func clean(err error, known []string) bool {
	if err == nil {
		return true
	}
	if text := err.Error(); Text(text, known...) != text {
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
