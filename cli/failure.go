package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/credfresh/credfresh/internal/aadsts"
	"github.com/credfresh/credfresh/tokensource"
)

const throttlePause = 30 * time.Second

// The exit codes of sysexits.h, which the credfresh command uses too.
const (
	exitUsage        = 64
	exitTemporary    = 75
	exitNoPermission = 77
	exitConfig       = 78
)

// failed describes and marks the failure of a command that ran to its end.
// worked says that it has given a token before.
func (p Program) failed(exit *exec.ExitError, out output, worked bool) error {
	found := diagnose(out, true)
	switch code := exit.ExitCode(); {
	case code == 126, code == 127: // a shell, env or the loader could not run something
		found.class = misconfigured
	case code == 2 && p.tool() == "az", code == exitUsage, code == exitConfig:
		found.class = misconfigured
	case code == exitNoPermission:
		found.class = ended
	case code == exitTemporary && found.class != throttled && found.class != unreachable:
		found.class = transient
	}
	return p.mark(fmt.Errorf("%s failed (%w)%s", p.base(), exit, found.quote), found, out, worked)
}

// unreadable marks the error from reading a successful command's output.
//
// Output that was never a token means the wrong command. From one that has
// worked before, it is more likely a server's error page.
func (p Program) unreadable(err error, out output, worked bool) error {
	var expired *tokensource.ExpiredTokenError
	if errors.As(err, &expired) && err.Error() == expired.Error() {
		// The Renewer tells this again under its own name, unless it is wrapped.
		ended := *expired
		ended.Hint = cmp.Or(ended.Hint, p.hint())
		return &ended
	}
	if !errors.As(err, new(replyError)) {
		return fmt.Errorf("reading the output of %s: %w", p.base(), err)
	}
	found := diagnose(out, worked)
	if !found.recognized() && !worked {
		found.class = misconfigured
	}
	return p.mark(fmt.Errorf("%s %w%s", p.base(), err, found.quote), found, out, worked)
}

func (p Program) mark(err error, found diagnosis, out output, worked bool) error {
	logIn := p.loginHint(found.hint, out.stderr)
	switch class := found.class; {
	case found.entra.Meaning != aadsts.Unknown && class == entraClasses[found.entra.Meaning]: // no exit code overruled it
		return found.entra.Mark(err, logIn)
	case class == throttled:
		return tokensource.RetryAfter(err, throttlePause)
	case class == unreachable, class == untrusted && worked: // as behind a captive portal
		return &networkError{err}
	case class == misconfigured, class == untrusted:
		return tokensource.Permanent(err)
	case class == ended:
		return &tokensource.ExpiredTokenError{Err: err, Hint: logIn}
	default:
		return err
	}
}

// A networkError is a [net.Error], so that a Renewer advises checking the network.
type networkError struct{ error }

func (e *networkError) Unwrap() error { return e.error }
func (*networkError) Timeout() bool   { return false }
func (*networkError) Temporary() bool { return true }
