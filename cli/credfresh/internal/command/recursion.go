package command

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
)

// callersVariable lists the runs that are waiting for this process's credential.
const callersVariable = "CREDFRESH_CALLERS"

// maxCallers stops a loop whose steps all differ.
const maxCallers = 8

// enter records this run for the programs that its source starts, and fails if
// it is itself the result of just such a run.
func (s *source) enter() error {
	self, callers := s.identity().Key(), strings.Fields(os.Getenv(callersVariable))
	switch {
	case !slices.Contains(callers, self) && len(callers) < maxCallers:
		return os.Setenv(callersVariable, strings.Join(append(callers, self), " "))
	case s.aws:
		return misconfigured(fmt.Errorf("the AWS profile %q calls itself through credential_process; "+
			"give --aws-profile the name of the profile that holds the login", childenv.Current().AWSProfile(s.profile())))
	default:
		return misconfigured(errors.New("the source calls itself through credfresh; give the command that holds the login"))
	}
}
