package azure

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/credfresh/credfresh/internal/aadsts"
	"github.com/credfresh/credfresh/tokensource"
)

// azidentity flattens the errors of commands and of the network, and this file
// goes by the text that is left.

var (
	loginCommand = regexp.MustCompile(`az login|azd auth login|Connect-AzAccount`)
	// az advises logging in after nearly any failure, these included.
	networkFault = regexp.MustCompile(`(?i)Max retries exceeded|connection (?:refused|reset|aborted)|timed out|no such host|(?:Get|Post) "https?://`)
	issuerFault  = regexp.MustCompile(`(?i)Server Error|(?:Service|temporarily).?Unavailable|Bad Gateway|Gateway Time-?out|Too Many Requests|` +
		`\bHTTP(?: Error| status)?:? (?:429|5\d\d)\b`)
	// What azidentity and MSAL say, in no type of its own, about a wrong setup.
	setupFault = regexp.MustCompile(`isn't configured to acquire tokens|invalid tenantID|invalid scope|` +
		`requires (?:at least|exactly) one scope|not found on path|module not found|does not match authority|` +
		`failed to authenticate a system assigned identity|claims must be JSON`)
)

// markByText marks err, which came with no reply and says text.
func markByText(err error, text, logIn string) error {
	diagnosis, command := aadsts.Diagnose(text), advisedLogin(text)
	if command != "" {
		logIn = "run " + strconv.Quote(command)
	}
	switch {
	case diagnosis.Meaning != aadsts.Unknown:
		return diagnosis.Mark(err, logIn)
	case command != "":
		return &tokensource.ExpiredTokenError{Err: err, Hint: logIn}
	case setupFault.MatchString(text) && !showsOutage(text):
		return tokensource.Permanent(err)
	default:
		return err
	}
}

func showsOutage(text string) bool {
	return networkFault.MatchString(text) || issuerFault.MatchString(text)
}

// advisedLogin returns the command that text says to log in with, if any. Each
// step of a chain is read alone, since on a laptop the managed identity's
// always reports a network fault.
func advisedLogin(text string) string {
	for step := range strings.SplitSeq(strings.ReplaceAll(text, "\n\t\t", " "), "\n\t") {
		if command := loginCommand.FindString(step); command != "" && !showsOutage(step) {
			return cmp.Or(aadsts.AzLogin(step), aadsts.AzdLogin(step), command)
		}
	}
	return ""
}

// A networkError is a [net.Error] again, so that the Renewer blames the network.
type networkError struct{ error }

func (e networkError) Unwrap() error { return e.error }
func (networkError) Timeout() bool   { return false }
func (networkError) Temporary() bool { return true }
