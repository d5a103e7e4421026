package cli

import (
	"regexp"

	"github.com/credfresh/credfresh/internal/pattern"
)

// A class says what a failure means for the job.
type class int

const (
	transient     class = iota // try again
	throttled                  // try again, after a pause
	unreachable                // try again; the network is at fault
	untrusted                  // a certificate: misconfigured, or unreachable if the command has worked
	ended                      // log in again
	misconfigured              // correct the command
)

// A symptom is something that a failing tool says.
type symptom struct {
	pattern func() *regexp.Regexp
	class   class
	hint    string // for a login that has ended, if the words show what to do
}

var says = pattern.Lazy

// symptoms are tried in order, on every command, since scripts and plugins
// pass on the words of the tools that they call. What is sure comes before
// what is likely, and Entra's numbers come before all of them.
var symptoms = []symptom{
	// A session's timeout is not the network's.
	{says(`(?i)\b(?:session|login) (?:has )?timed out`), ended, ""},

	// The network and the issuer.
	{says(`(?i)CERTIFICATE_VERIFY_FAILED|certificate verify failed|failed to verify certificate|certificate signed by unknown authority|` +
		`SSL certificate problem|self.signed certificate|unable to get local issuer|PKIX path`), untrusted, ""},
	{says(`(?i)Too ?Many ?Requests|rate.?(?:limit|exceeded)|throttl|` + status + `429\b`), throttled, ""},
	{says(`(?i)\b5\d\d Server Error|Service ?Unavailable|Bad Gateway|Gateway Time-?out|Internal Server Error|temporarily.unavailable|` +
		`\bserver_error|try again (?:later|in)\b|` + status + `5\d\d\b`), transient, ""},
	{says(`(?i)Max retries exceeded|Connection ?(?:refused|reset|aborted|closed|error|failed)|timed out|(?:i/o|handshake|connect|read) timeout|` +
		`deadline exceeded|\bdial (?:tcp|udp)|no such host|name resolution|not resolve|Name or service not known|getaddrinfo|UnknownHost|` +
		`Unable to find the server|(?:not|n't|unable to|failed to) (?:connect|reach)\b|unreachable|no route to host|network (?:error|is down)|` +
		`\bE(?:CONN(?:REFUSED|RESET)|TIMEDOUT|NOTFOUND|AI_AGAIN)\b`), unreachable, ""},

	// az.
	{says(`Please run 'az login' to setup account|No subscription found\. Run 'az account set'`), ended, hintAz},
	{says(`Can't find token from MSAL cache|does not exist in MSAL token cache|Could not retrieve credential from local cache`), ended, hintAz},
	{unknownSubscription, misconfigured, ""},
	{says(`Multiple subscriptions with the name|Tenant shouldn't be specified|specify only one of subscription and tenant|Unable to get authority configuration`), misconfigured, ""},

	// azd.
	{says("not logged in, run `azd (?:auth )?login`"), ended, hintAzd},

	// gcloud.
	{says(`You do not currently have an active account selected|does not have any valid credentials`), ended, hintGCloud},
	{says(`problem reauthenticating|to complete reauthentication|Reauthentication failed`), ended, hintGCloud},
	{says(`Invalid value for \[--`), misconfigured, ""},

	// aws.
	{says(`Error loading SSO Token|Token has expired and refresh failed|SSO session associated with this profile has expired`), ended, `run "aws sso login"`},
	{says(`reauthenticate using 'aws login'`), ended, `run "aws login"`},
	{says(`\(ExpiredToken(?:Exception)?\)|refreshed credentials are still expired|Unable to locate credentials|no credentials found`), ended, ""},
	{says(`The config profile \(.*\) could not be found`), misconfigured, ""},

	// OAuth's own codes, and what many programs say.
	{says(`\b(?:invalid_(?:client|scope|resource|request|target)|unauthorized_client|unsupported_grant_type)\b`), misconfigured, ""},
	{says(`\b(?:invalid_grant|interaction_required|login_required)\b`), ended, ""},
	{says(`(?i)not logged in|reauthentication required|(?:login|session) (?:has )?expired`), ended, ""},
	{says(`(?i)unrecognized arguments|(?:unknown|invalid|illegal|unrecognized) (?:flag|option|command|choice)|flag provided but not defined|(?m:^usage:)`), misconfigured, ""},
	{says(`error while loading shared libraries|Error loading shared library|GLIBC_[\d.]+' not found|Library not loaded`), misconfigured, ""},
}

// status is what comes before an HTTP status.
const status = `\b(?:HTTP(?:/[\d.]+)?|status(?: ?code)?|code|returned error)[ :=]+`

// likelySymptoms are the everyday words of any tool, tried after symptoms.
var likelySymptoms = []symptom{
	// The login or grant is over.
	{says(`(?i)\b(?:token|grant|credentials?|session|login|sign.?in|authentication|ticket)(?: (?:is|are|was|has|have|been))* ` +
		`(?:expired|revoked|invalid|ended|lapsed|no longer valid|not valid)\b|` +
		`\b(?:expired|revoked|invalid|bad|missing|no)(?: (?:valid|active|cached|client|access|refresh|auth|oauth|api|security))* (?:token|grant|credentials|session|login)\b`), ended, ""},
	{says(`(?i)\bnot (?:currently )?(?:(?:logged|signed) in|authenticated)|\b(?:logged|signed) out|` +
		`\b(?:authentication|log.?in|sign.?in) (?:is )?(?:required|needed)`), ended, ""},
	// It advises logging in.
	{says(`(?i)\b(?:please|must(?: be)?|needs? to|have to|try|run|use)\b[^.\n]{0,60}?\b(?:log(?:ged|ging)? ?in|sign(?:ed|ing)? ?in|(?:re-?)?authenticate)(?:\W\s|\W?$|\s|['"\x60])|` +
		`\b(?:log|sign) ?in (?:again|first)|\bre-?(?:authenticate|login)\b`), ended, ""},
	// Permission is denied.
	{says(`(?i)(?:permission|access)(?: is)?[ _]?denied|forbidden|not (?:authori[sz]ed|permitted|allowed)|(?:not have|insufficient) (?:permission|privilege|access)|` +
		status + `403\b`), misconfigured, ""},
	{says(`(?i)\bunauthori[sz]ed\b|\bunauthenticated\b|` + status + `401\b`), ended, ""},
}

// stockAdvice is the paragraph with which az and gcloud end nearly any failure,
// even an outage. Unlike other advice to log in, it proves nothing.
var stockAdvice = says(`(?m)^(?:Interactive auth|To re-auth|Please (?:run|explicitly)|Run the command below).*:\n(?:az logout\n)?(?:az|\$ gcloud auth(?: application-default)?) login.*`)

var unknownSubscription = says(`Subscription '.*' not found`)
