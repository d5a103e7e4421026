package workspace

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/credfresh/credfresh/cli/credfresh/internal/child"
)

// SweepCommand is the subcommand that calls [Sweep].
const SweepCommand = "sweep"

// leftovers are what a run leaves if it is killed. They hold no secret.
type leftovers struct {
	Workspace *Workspace
	Job       child.Job
}

// ClearIfKilled has another process clear up if this one is killed, once job has
// ended. job may be zero. Call it again when the files or the job have changed.
func (w *Workspace) ClearIfKilled(job child.Job) {
	if w.janitor == nil {
		w.janitor = startJanitor()
	}
	if w.janitor != nil {
		_ = json.NewEncoder(w.janitor).Encode(leftovers{w, job}) // without a janitor the run goes on
	}
}

func (w *Workspace) dismissJanitor() {
	if w.janitor != nil {
		_, _ = fmt.Fprintln(w.janitor) // it may have been killed
		_ = w.janitor.Close()
	}
}

// Sweep clears up what a run described before it was killed.
func Sweep(description string) error {
	left := leftovers{Workspace: &Workspace{}}
	if err := json.Unmarshal([]byte(description), &left); err != nil {
		return err
	}
	before := map[string]os.FileInfo{}
	for _, path := range left.Workspace.Outside {
		before[path], _ = os.Lstat(path) // nil is the same as no file
	}
	left.Job.Await()
	// A new run may have taken a path over.
	left.Workspace.Outside = slices.DeleteFunc(left.Workspace.Outside, func(path string) bool {
		now, _ := os.Lstat(path)
		return !os.SameFile(now, before[path]) || !now.ModTime().Equal(before[path].ModTime())
	})
	return left.Workspace.Clear()
}
