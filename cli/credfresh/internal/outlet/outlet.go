// Package outlet is the table of the ways in which programs get credentials.
// Each outlet has a file with its keys, their help and how to start it.
package outlet

import (
	"context"
	"io"
	"strconv"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/cli/credfresh/internal/workspace"
)

// Outlets is the table, in the order in which they start.
var Outlets = []*Outlet{
	&awsOutlet,
	&azureOutlet,
	&googleOutlet,
	&tokenOutlet,
	&fileOutlet,
	&gitOutlet,
	&dockerOutlet,
	&proxyOutlet,
}

// An Outlet is one way to hand out credentials.
type Outlet struct {
	Name string
	Help string // whole sentences, for the manual
	Keys []setting.Declared

	// Takes reports whether a credential goes through this outlet.
	Takes func(*credential.Spec) bool

	// Check, if set, is called for each credential that the outlet takes or that has one of its keys. It does no I/O.
	Check func(*credential.Spec) error

	// Start gets the credentials that the outlet takes, in the order in which they were
	// named, and is not called if there are none. Each has a value, and is kept
	// renewed. ctx ends with the run. An error counts as a wrong setting.
	Start func(ctx context.Context, host *Host, creds []*credential.Credential) error

	Helpers []Helper
}

// A Host is what a run offers its outlets.
type Host struct {
	Env    childenv.Env // the program's
	Server *endpoint.Server
	Files  *workspace.Workspace
	Run

	Program        []string // empty under serve
	Reserved       []string // files that no outlet may write
	Grace          time.Duration
	LifetimeStated bool // the user gave the assumed lifetime, so it is taken at its word
}

// Run is the part of a [Host] that decides when the program stops.
type Run interface {
	// Keep has a further credential renewed until the end, and watched like the others. It may be called again.
	Keep(*credential.Credential)

	// Undelivered says that a new value cannot be handed out, which counts as failing
	// renewal until delivered is called. expiry is that of the last one handed out, or zero if it is a guess.
	Undelivered(subject string, cause error, expiry time.Time) (delivered func())

	// AtEnd has f called when the program has ended and the context of Start has too.
	AtEnd(f func())
}

// A Helper is a subcommand that another program runs, such as a credential helper.
type Helper struct {
	Use   string // the name, and then its arguments
	Short string // if empty, the help does not list it
	Link  string // if set, the command runs this helper when it is called by that name

	Run func(context.Context, *Call) error
}

// An ExitCode is the error of a [Helper] that has told its caller why it failed. Nothing more is printed.
type ExitCode int

func (c ExitCode) Error() string { return "exit code " + strconv.Itoa(int(c)) }

// A Call is one run of a [Helper]. Under exec or serve, use [Running] rather than the file.
type Call struct {
	Args   []string
	Stdin  io.Reader
	Stdout io.Writer

	// Configured returns all the credentials in the configuration file.
	Configured func() ([]*credential.Spec, error)
	// Fetch gets one of them through the cache. With refresh it drops what is cached first.
	Fetch func(ctx context.Context, spec *credential.Spec, refresh bool) (credential.Value, error)
}
