// Package message tells the person what happens, on stderr. A failure begins
// with what to do, and its cause is given once.
package message

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
)

// told holds the exit code of each subject whose failure has been explained, until it works again.
var told sync.Map

// Say prints one line.
func Say(line string) { fmt.Fprintln(os.Stderr, "credfresh:", line) }

// Fail reports a failure: what to do, what has happened, and why. happened may be empty.
func Fail(happened string, err error) {
	e := exit.Explain(err)
	if wasTold(e) && happened != "" {
		e.Cause = ""
	}
	if e.Subject != "" {
		told.Store(e.Subject, e.Code)
	}
	lines := slices.DeleteFunc([]string{e.Advice, happened, e.Cause}, func(line string) bool { return line == "" })
	Say(strings.Join(lines, "\n  "))
}

func wasTold(e *exit.Error) bool {
	code, ok := told.Load(e.Subject)
	return ok && code == e.Code
}

// Recovered says that a subject works again, if its failure was reported.
// Otherwise the last word would be that time is running out.
func Recovered(subject string) {
	if _, was := told.LoadAndDelete(subject); was {
		Say(subject + " works again; carrying on")
	}
}

// Shorten is [exit.Explain] for a program that shares our stderr. It leaves out a cause that is already there.
func Shorten(err error) *exit.Error {
	e := exit.Explain(err)
	if wasTold(e) {
		e.Cause = e.Subject + " cannot be renewed"
	}
	return e
}

// Line returns a failure as one line, for a program to show.
func Line(e *exit.Error) string {
	if e.Advice == "" {
		return "credfresh: " + e.Cause
	}
	return "credfresh: " + e.Advice + " (" + e.Cause + ")"
}

// Duration writes d to the second, without units that are zero at its end.
func Duration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Round(time.Second).String())
}
