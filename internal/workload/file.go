package workload

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/jwt"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// File returns the assertions that a platform writes to a file. read gets one out
// of it, and is [input.ReadValue] unless the file has a format of its own.
//
// Under an [Exchanger] the issuer decides whether one has run out. Anywhere else
// the clock does.
func File(path string, read func(path string) (string, error)) Assertion {
	f := &file{path: input.Trim(path), read: read}
	if absolute, err := filepath.Abs(f.path); err == nil && f.path != "" {
		f.path = absolute // the program may change its folder
	}
	return func(ctx context.Context) (string, error) {
		if ctx.Value(originKey{}) != nil {
			return f.assertion(ctx)
		}
		token, err := f.alone.Do(ctx, f.assertion, unlessExpired)
		return token.Value, err
	}
}

type file struct {
	path    string
	read    func(path string) (string, error)
	wasRead atomic.Bool
	alone   Exchanger[string]
}

// assertion takes a file that has been read before, and now cannot be, to be in
// the middle of a rewrite.
func (f *file) assertion(ctx context.Context) (string, error) {
	from := ctx.Value(originKey{}).(*origin)
	from.path = f.path
	value, err := f.read(f.path)
	if err == nil {
		f.wasRead.Store(true)
		from.changed = func() bool {
			now, _ := f.read(f.path) // an error is a change too
			return now != value
		}
		return value, nil
	}
	from.rewriting = f.wasRead.Load() || errors.Is(err, input.ErrEmpty)
	return "", tokensource.Permanent(redact.Error(fmt.Errorf("reading the token file: %w", err))) // a token may stand in the path's place
}

func unlessExpired(_ context.Context, assertion string) (tokensource.Token[string], error) {
	if expiry := jwt.Read(assertion).Expiry; !expiry.IsZero() && !expiry.After(time.Now()) {
		return tokensource.Token[string]{}, tokensource.Permanent(errors.New("the file has no newer one"))
	}
	return tokensource.Token[string]{Value: assertion}, nil
}
