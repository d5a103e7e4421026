package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/credfresh/credfresh/tokensource"
)

// A tokenFile holds a Renewer's latest token, for programs that read one from disk.
type tokenFile struct {
	path    string
	renewer *tokensource.Renewer[string]
	cancel  context.CancelFunc
	done    chan struct{}
	stale   error // why the file's token has run out, if it has; read it after done
}

// startTokenFile writes the file, and replaces it at each renewal until close.
func startTokenFile(ctx context.Context, path string, renewer *tokensource.Renewer[string]) (*tokenFile, error) {
	token, err := renewer.Token(ctx)
	if err != nil {
		return nil, failure(err)
	}
	f := &tokenFile{path: path, renewer: renewer, done: make(chan struct{})}
	if err := f.replace(token.Value); err != nil {
		return nil, misconfigured(err)
	}
	ctx, f.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go f.follow(ctx, token.Value)
	return f, nil
}

func (f *tokenFile) follow(ctx context.Context, written string) {
	defer close(f.done)
	for token, err := range f.renewer.Watch(ctx) {
		if f.stale = err; err != nil || token.Value == written {
			continue
		}
		if err = f.replace(token.Value); err != nil {
			say(err.Error())
		}
		// A full disk, or on Windows a reader, may be gone in a moment.
		for ; err != nil; err = f.replace(token.Value) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
		}
		written = token.Value
	}
}

// replace renames a private draft over the file, so that no reader sees a part.
func (f *tokenFile) replace(token string) error {
	if info, err := os.Lstat(f.path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("cannot write --token-file %s: it is not a plain file", f.path)
	}
	draft, err := os.CreateTemp(filepath.Dir(f.path), ".credfresh-")
	if err == nil {
		_, err = draft.WriteString(token)
		if err = errors.Join(err, draft.Close()); err == nil {
			err = os.Rename(draft.Name(), f.path)
		}
		if err != nil {
			_ = os.Remove(draft.Name()) // the first error says more
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write --token-file %s: %w", f.path, err)
	}
	return nil
}

// stop ends the renewals, and returns why the token had run out, if it had.
func (f *tokenFile) stop() error {
	f.cancel()
	<-f.done
	if status := f.renewer.Status(); f.stale == nil && time.Now().After(status.Expiry) {
		return status.LastError // Watch is waiting out a grace, which the file's readers cannot
	}
	return f.stale
}

func (f *tokenFile) close() error {
	_ = f.stop() // the file goes either way
	if err := os.Remove(f.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
