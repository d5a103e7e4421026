package session

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/source"
	"github.com/credfresh/credfresh/tokensource"
)

// callersVariable lists the runs that are waiting for this process's credential.
const callersVariable = "CREDFRESH_CALLERS"

// maxCallers stops a loop whose steps all differ.
const maxCallers = 8

// enter records this run for the programs that its sources start, and fails if
// it is itself the result of just such a run.
func enter(specs []*credential.Spec, o Options) error {
	self, callers := identityOf(o, specs...).Key(), strings.Fields(os.Getenv(callersVariable))
	if !slices.Contains(callers, self) && len(callers) < maxCallers {
		return tokensource.Permanent(os.Setenv(callersVariable, strings.Join(append(callers, self), " ")))
	}
	if describe := source.Find(specs[0].Type).Loop; describe != nil {
		return tokensource.Permanent(describe(specs[0].Settings))
	}
	return tokensource.Permanent(errors.New("the source calls itself through credfresh; give the command that holds the login"))
}
