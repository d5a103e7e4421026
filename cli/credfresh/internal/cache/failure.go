package cache

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
)

// A failureNote is the path of a file in which a run leaves its failure for those
// that are waiting behind it. Each would otherwise ask the source in turn. A run
// that begins later ignores it, since the person may have logged in by then.
type failureNote string

const noteVersion = 1

type noteContent struct {
	Version int
	Written time.Time // which tells one note from the next
	Failure *exit.Error
}

func (n failureNote) write(err error) {
	content, _ := json.Marshal(noteContent{noteVersion, time.Now(), exit.Explain(err)}) // it cannot fail
	_ = os.WriteFile(string(n), content, 0o600)                                         // without it, each run asks for itself
}

// watch returns a context that ends, with the failure as its cause, when a new note appears.
func (n failureNote) watch(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	old, _ := os.ReadFile(string(n))
	go func() {
		for ticks := time.Tick(50 * time.Millisecond); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			var note noteContent
			if content, _ := os.ReadFile(string(n)); !bytes.Equal(content, old) && json.Unmarshal(content, &note) == nil && note.Version == noteVersion && note.Failure != nil {
				cancel(note.Failure)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
