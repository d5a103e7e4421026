package azure

import (
	"net/http"
	"regexp"
	"strconv"
	"time"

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
	hintAssertion = "supply a new OIDC token, or let the job fetch its own from GitHub Actions or Azure Pipelines"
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

func sortNumber(aadsts int) (o outcome, known bool) {
	switch aadsts {
	case 7000222:
		return outcome{ended, "create a new client secret for the application"}, true
	case 700024, 500133:
		return outcome{ended, hintAssertion}, true
	case 70008, 700082, 700084, 70043, 50173, 50132, 50133, 50055, 50076, 50078, 50079, 50058, 50089, 50097, 50158:
		return outcome{ended, hintLogIn}, true
	case 7000215, 700016, 700027, 70011, 500011, 50001, 90002, 50057, 50053, 50105, 90094, 53003, 65001:
		return outcome{kind: misconfigured}, true
	case 50033, 50087, 40010, 70012, 90006, 90012, 90024, 90033, 90090:
		return outcome{kind: passing}, true
	case 90055, 50196:
		return outcome{kind: throttled}, true
	}
	return outcome{}, false
}

var (
	aadstsNumber = regexp.MustCompile(`AADSTS(\d{1,9})\b`)
	loginCommand = regexp.MustCompile(`az login|azd auth login|Connect-AzAccount`)
	// az advises logging in after nearly any failure, these included.
	networkFault = regexp.MustCompile(`(?i)Max retries exceeded|connection (?:refused|reset|aborted)|timed out|Service Unavailable`)
	// What azidentity and MSAL say, in no type of its own, about a wrong setup.
	setupFault = regexp.MustCompile(`isn't configured to acquire tokens|invalid tenantID|invalid scope|` +
		`requires (?:at least|exactly) one scope|not found on path|module not found|does not match authority|` +
		`failed to authenticate a system assigned identity|claims must be JSON`)
)

// numberIn returns the first AADSTS number in text, or 0.
func numberIn(text string) int {
	match := aadstsNumber.FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	n, _ := strconv.Atoi(match[1]) // nine digits always fit
	return n
}

// sortByText sorts an error that came with no reply, such as a command's.
func sortByText(text string) outcome {
	o, known := sortNumber(numberIn(text))
	command := loginCommand.FindString(text)
	switch {
	case !known && networkFault.MatchString(text):
		return outcome{kind: passing}
	case command != "" && (!known || o.hint == hintLogIn):
		return outcome{ended, "run " + strconv.Quote(command)}
	case !known && setupFault.MatchString(text):
		return outcome{kind: misconfigured}
	default:
		return o
	}
}
