package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
)

const (
	hintAz     = `run "az login"`
	hintAzd    = `run "azd auth login"`
	hintGCloud = `run "gcloud auth login"`
)

var toolHints = map[string]string{"az": hintAz, "azd": hintAzd, "gcloud": hintGCloud}

// base is what errors call the program.
func (p Program) base() string {
	if p.Path == "" {
		return "command"
	}
	path, _ := commandLine(p.Path)
	return filepath.Base(path)
}

// tool is "az" for az, /usr/bin/az and AZ.CMD alike.
func (p Program) tool() string {
	name := strings.ToLower(p.base())
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// hint says how to log in again, or is empty if that is not known.
func (p Program) hint() string { return cmp.Or(p.Hint, toolHints[p.tool()]) }

// A contextLock is a lock whose wait ends with the context.
type contextLock chan struct{}

// azLock is held while az runs. Parallel runs race on az's token cache, and
// the loser reports that the user is not logged in.
var azLock = make(contextLock, 1)

func (l contextLock) acquire(ctx context.Context, tool string) error {
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("an earlier run of %s had not finished: %w", tool, ctx.Err())
	}
}

func (l contextLock) release() { <-l }
