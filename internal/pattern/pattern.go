// Package pattern compiles regular expressions at their first use, so that a program pays only for those that it needs.
package pattern

import (
	"regexp"
	"sync"
)

// Lazy returns a function that returns the compiled expression.
func Lazy(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
