package command

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/internal/command/cache"
)

// callersVariable lists the runs of "token" that are waiting for this process.
const callersVariable = "CREDFRESH_CALLERS"

// maxCallers stops a loop whose steps all differ.
const maxCallers = 8

// enter records this run for the programs that its source starts, and fails if
// it is itself the result of such a run.
func enter(id cache.Identity) error {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q", id.Source, id.Args))
	self, callers := fmt.Sprintf("%x", sum[:8]), strings.Fields(os.Getenv(callersVariable))
	switch {
	case !slices.Contains(callers, self) && len(callers) < maxCallers:
		return os.Setenv(callersVariable, strings.Join(append(callers, self), " "))
	case id.Source == "aws":
		return fmt.Errorf("the AWS profile %q calls itself through credential_process; "+
			"give --aws-profile the name of the profile that holds the login", id.Args[len(id.Args)-1])
	default:
		return errors.New("the source calls itself through credfresh; give the command that holds the login")
	}
}
