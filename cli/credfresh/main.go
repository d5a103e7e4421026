// Credfresh keeps cloud credentials fresh for programs that cannot be changed.
//
//	credfresh exec --aws -- tofu apply     serve keys for as long as it runs
//	credfresh exec deploy api -- make      serve credentials that a file names
//	credfresh token --azure                print one credential
//	credfresh check --aws --for 3h         say whether the login will last
//
// The manual is docs/command.md.
package main

import (
	"os"

	"github.com/credfresh/credfresh/cli/credfresh/internal/command"
)

// version is set for a release with -ldflags "-X main.version=v1.2.3".
var version string

func main() { os.Exit(command.Main(version)) }
