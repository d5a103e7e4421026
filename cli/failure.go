package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/redact"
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

var loginCommand = regexp.MustCompile(`\b(?:az|azd auth|aws(?: sso)?|gcloud auth(?: application-default)?) login\b`)

// failed describes and marks the failure of a command that ran to its end.
func (p Program) failed(exit *exec.ExitError, out output) error {
	found, said := diagnose(out)
	switch code := exit.ExitCode(); {
	case code == 126, code == 127: // a shell, env or the loader could not run something
		found.class = misconfigured
	case code == 2 && p.tool() == "az", code == exitUsage, code == exitConfig:
		found.class = misconfigured
	case code == exitNoPermission:
		found.class = ended
	case code == exitTemporary && found.class != throttled:
		found.class = passing
	}
	return p.mark(fmt.Errorf("%s failed (%w)%s", p.base(), exit, said), found, out)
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
	found, said := diagnose(out)
	if found.pattern == nil && !worked {
		found.class = misconfigured
	}
	return p.mark(fmt.Errorf("%s %w%s", p.base(), err, said), found, out)
}

// diagnose returns the symptom that out shows, if any, and the words to quote,
// ready to append to a message.
func diagnose(out output) (symptom, string) {
	for _, s := range symptoms {
		if at := s.pattern.FindStringIndex(out.stderr); at != nil {
			return s, ": " + lineAround(out.stderr, at[0])
		}
	}
	// Some commands report failure on stdout, which may be searched but, an
	// error's number apart, not quoted.
	stdout := out.stdout[:min(len(out.stdout), keptStderr)]
	said := redact.Tail(out.stderr, maxQuote)
	if at := aadstsNumber.FindStringIndex(out.stderr); at != nil {
		said = lineAround(out.stderr, at[0])
	} else {
		said = strings.TrimSpace(aadstsNumber.FindString(stdout) + " " + said)
	}
	if said != "" {
		said = ": " + said
	}
	for _, s := range symptoms {
		if s.pattern.FindStringIndex(stdout) != nil {
			return s, said
		}
	}
	return symptom{}, said
}

// lineAround quotes the line of text that holds the byte at i.
func lineAround(text string, i int) string {
	start := max(strings.LastIndexByte(text[:i], '\n')+1, i-maxQuote/2)
	line, _, _ := strings.Cut(text[start:], "\n")
	return strings.TrimSuffix(redact.Head(strings.TrimPrefix(line, "ERROR: "), maxQuote), ".")
}

func (p Program) mark(err error, found symptom, out output) error {
	switch found.class {
	case throttled:
		return tokensource.RetryAfter(err, throttlePause)
	case misconfigured:
		return tokensource.Permanent(err)
	case ended:
		return &tokensource.ExpiredTokenError{Err: err, Hint: p.advice(found, out)}
	default:
		return err
	}
}

// advice says what to do about a login that has ended.
func (p Program) advice(found symptom, out output) string {
	logIn := p.hint()
	if command := loginCommand.FindString(out.stderr); logIn == "" && command != "" {
		logIn = fmt.Sprintf("run %q", command)
	}
	switch found.hint {
	case hintAssertion, hintSecret, hintCertificate: // the same login again would not help
		return strings.TrimSuffix(found.hint+"; "+logIn, "; ")
	default:
		return cmp.Or(p.Hint, found.hint, logIn, "log in again")
	}
}
