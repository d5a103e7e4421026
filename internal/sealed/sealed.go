// Package sealed hides the state of a Source from whatever prints it.
//
// A Format method is not enough: fmt cannot call it on a value in an unexported
// field, and follows a pointer there under a verb such as %s. Nothing can look
// into a closure.
package sealed

import (
	"context"
	"fmt"

	"github.com/credfresh/credfresh/tokensource"
)

// Source returns a Source that calls fetch and prints as name.
func Source[T any](name string, fetch tokensource.Func[T]) tokensource.Source[T] {
	return &source[T]{name, fetch}
}

// Failing returns a Source that reports a wrong argument, as a permanent error, at each fetch.
func Failing[T any](name string, err error) tokensource.Source[T] {
	return Source(name, func(context.Context) (tokensource.Token[T], error) {
		return tokensource.Token[T]{}, tokensource.Permanent(err)
	})
}

type source[T any] struct {
	name  string
	fetch tokensource.Func[T]
}

func (s *source[T]) Token(ctx context.Context) (tokensource.Token[T], error) { return s.fetch(ctx) }
func (s *source[T]) String() string                                          { return s.name }
func (s *source[T]) Format(f fmt.State, _ rune)                              { _, _ = fmt.Fprint(f, s.name) }
