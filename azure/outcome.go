package azure

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/aadsts"
	"github.com/credfresh/credfresh/tokensource"
)

// An outcome is what a failed login means for the job.
type outcome struct {
	kind kind
	hint string // what to do about a login that has ended
}

type kind int

const (
	passing       kind = iota // try again
	throttled                 // try again, after a pause
	ended                     // log in again
	misconfigured             // correct the configuration
)

const (
	hintLogIn     = "log in again"
	throttlePause = 30 * time.Second
)

func (o outcome) apply(err error) error {
	switch o.kind {
	case throttled:
		return tokensource.RetryAfter(err, throttlePause)
	case ended:
		return &tokensource.ExpiredTokenError{Err: err, Hint: o.hint}
	case misconfigured:
		return tokensource.Permanent(err)
	default:
		return err
	}
}

// sortReply goes by the OAuth error, as Microsoft asks, since numbers can
// change. A number only sharpens what the error says or stands in for it.
func sortReply(r reply) outcome {
	byNumber, known := sortNumber(r.number())
	if byNumber.kind == throttled {
		return byNumber // Entra calls a client's loop an invalid grant
	}
	switch r.status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusGone:
		return outcome{kind: passing}
	}
	if r.status >= http.StatusInternalServerError {
		return outcome{kind: passing}
	}
	switch r.Error {
	case "temporarily_unavailable", "server_error":
		return outcome{kind: passing}
	case "invalid_grant", "interaction_required", "login_required", "consent_required":
		if byNumber.kind == ended {
			return byNumber
		}
		return outcome{ended, hintLogIn}
	case "invalid_client", "unauthorized_client", "invalid_scope", "invalid_resource", "invalid_request", "invalid_tenant":
		if byNumber.kind == ended {
			return byNumber // a secret or an assertion that was good and ran out
		}
		return outcome{kind: misconfigured}
	}
	switch {
	case known:
		return byNumber
	case r.status == http.StatusBadRequest, r.status == http.StatusUnauthorized, r.status == http.StatusForbidden:
		return outcome{kind: misconfigured}
	default:
		return outcome{kind: passing} // IMDS, for one, says 404 while it updates
	}
}

func sortNumber(number int) (o outcome, known bool) {
	o, known = meanings[aadsts.Of(number)]
	return o, known
}

var meanings = map[aadsts.Meaning]outcome{
	aadsts.Passing:        {kind: passing},
	aadsts.Throttled:      {kind: throttled},
	aadsts.LoginEnded:     {ended, hintLogIn},
	aadsts.SecretEnded:    {ended, "create a new client secret for the application"},
	aadsts.AssertionEnded: {ended, "supply a new OIDC token, or let the job fetch its own from GitHub Actions or Azure Pipelines"},
	aadsts.Misconfigured:  {kind: misconfigured},
}

var (
	loginCommand = regexp.MustCompile(`az login|azd auth login|Connect-AzAccount`)
	// az advises logging in after nearly any failure, these included.
	networkFault = regexp.MustCompile(`(?i)Max retries exceeded|connection (?:refused|reset|aborted)|timed out|Service Unavailable`)
	// What azidentity and MSAL say, in no type of its own, about a wrong setup.
	setupFault = regexp.MustCompile(`isn't configured to acquire tokens|invalid tenantID|invalid scope|` +
		`requires (?:at least|exactly) one scope|not found on path|module not found|does not match authority|` +
		`failed to authenticate a system assigned identity|claims must be JSON`)
)

// sortByText sorts an error that came with no reply, such as a command's.
func sortByText(text string) outcome {
	o, known := sortNumber(aadsts.In(text))
	switch command := advisedLogin(text); {
	case command != "" && (!known || o.hint == hintLogIn):
		return outcome{ended, "run " + strconv.Quote(command)}
	case !known && setupFault.MatchString(text) && !networkFault.MatchString(text):
		return outcome{kind: misconfigured}
	default:
		return o
	}
}

// advisedLogin returns the command that text says to log in with, if any. Each
// step of a chain is read alone, since on a laptop the managed identity's
// always reports a network fault.
func advisedLogin(text string) string {
	for step := range strings.SplitSeq(strings.ReplaceAll(text, "\n\t\t", " "), "\n\t") {
		if command := loginCommand.FindString(step); command != "" && !networkFault.MatchString(step) {
			return command
		}
	}
	return ""
}
