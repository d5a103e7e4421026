package page

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/klauspost/cpuid/v2"
)

var peerModules = []string{
	"cloud.google.com/go/auth",
	"github.com/Azure/azure-sdk-for-go/sdk/azcore",
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity",
	"github.com/aws/aws-sdk-go-v2",
	"github.com/hashicorp/go-azure-sdk/sdk",
	"golang.org/x/oauth2",
	"github.com/bradleyfalzon/ghinstallation/v2",
	"github.com/google/go-github/v88",
	"k8s.io/client-go",
}

// Versions returns a table of the peers that this program was built with.
func Versions() string {
	var s sheet
	s.columns("Module", "Version")
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if slices.Contains(peerModules, module.Path) {
				s.row("`"+module.Path+"`", module.Version)
			}
		}
	}
	return s.String()
}

// Machine returns a sentence about the machine that this program runs on.
func Machine() string {
	return fmt.Sprintf("Measured with %s on %s/%s, %d processors (%s).\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), cpuid.CPU.BrandName)
}
