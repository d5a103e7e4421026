// Package cache keeps tokens between runs of the command.
package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/share"
)

// keep is how long the entry of a login that is no longer used stays on disk.
const keep = 7 * 24 * time.Hour

// Token returns the token that is stored for id, unless that is due for
// renewal or refresh is set. Then it stores and returns the one from fetch.
func Token[T any](ctx context.Context, id Identity, fetch tokensource.Func[T], refresh bool) (tokensource.Token[T], error) {
	dir, err := folder()
	if err != nil {
		return tokensource.Token[T]{}, tokensource.Permanent(fmt.Errorf("there is no folder for the cache: %w", err))
	}
	store, key := share.Dir(dir), id.Key()
	forget := func() error {
		return store.Update(ctx, key, func(context.Context, []byte) ([]byte, error) { return nil, nil })
	}
	if refresh {
		if err := forget(); err != nil {
			return tokensource.Token[T]{}, tokensource.Permanent(fmt.Errorf("cannot drop the cached token: %w", err))
		}
	}

	note := failureNote(filepath.Join(dir, key+".failure"))
	waiting, stopWaiting := note.watch(ctx)
	defer stopWaiting()
	fetched := false
	token, err := share.Source(tokensource.Func[T](func(ctx context.Context) (tokensource.Token[T], error) {
		fetched = true
		return fetch(ctx)
	}), store, key).Token(waiting)
	if shared := new(exit.Error); err != nil && errors.As(context.Cause(waiting), &shared) {
		return token, shared
	}
	if fetched && err != nil && ctx.Err() == nil {
		note.write(err)
	}
	if fetched {
		// If the login changed during the fetch, the token may be the new one's.
		if id.Key() != key {
			_ = forget() // a store that cannot do this could not save it either
		}
		prune(dir)
	}
	return token, err
}

func folder() (string, error) {
	base, err := os.UserCacheDir()
	return filepath.Join(base, "credfresh", "tokens"), err
}

// Clear drops every token, for when a login has changed in a place that no [Identity] covers.
func Clear() {
	dir, err := folder()
	if err != nil {
		return
	}
	entries, _ := os.ReadDir(dir) // there may be no cache
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".value" {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // another run may have done so
		}
	}
}

// prune is housekeeping, so it ignores errors. At worst it costs another
// process one fetch.
func prune(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keep {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
