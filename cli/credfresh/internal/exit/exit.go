// Package exit gives each failure its exit code, from sysexits.h.
package exit

import (
	"errors"

	"github.com/credfresh/credfresh/tokensource"
)

// The codes of the command's own failures.
const (
	Outage = 75 // EX_TEMPFAIL: trying again later may work
	Login  = 77 // EX_NOPERM: a person must log in
	Config = 78 // EX_CONFIG: a flag or a setting is wrong
)

// Code returns the exit code for a Renewer's error.
func Code(err error) int {
	var explained *Error
	switch {
	case errors.As(err, &explained):
		return explained.Code
	case tokensource.NeedsLogin(err):
		return Login
	case tokensource.IsOutage(err) || !tokensource.IsFatal(err):
		return Outage
	default:
		return Config
	}
}
