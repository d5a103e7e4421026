package cli

import (
	"regexp"

	"github.com/credfresh/credfresh/internal/aadsts"
)

// A class says what a failure means for the job.
type class int

const (
	passing       class = iota // try again
	throttled                  // try again, after a pause
	ended                      // log in again
	misconfigured              // correct the command
)

// A symptom is something that a failing tool says.
type symptom struct {
	pattern finder
	class   class
	hint    string // for a login that has ended, if the words show what to do
}

const (
	hintAssertion   = "log in again with a new OIDC token; the tool keeps the one it logged in with and cannot get another"
	hintSecret      = "create a new client secret and log in with it"
	hintCertificate = "register a new certificate and log in with it"
)

// A finder returns where in text it found what it looks for, or nil.
type finder interface{ FindStringIndex(text string) []int }

var (
	says         = regexp.MustCompile
	aadstsNumber = says(`AADSTS\d{1,9}\b`)
)

// entra finds an AADSTS number that has a certain meaning.
type entra aadsts.Meaning

func (e entra) FindStringIndex(text string) []int {
	if aadsts.Of(aadsts.In(text)) != aadsts.Meaning(e) {
		return nil
	}
	return aadstsNumber.FindStringIndex(text)
}

// symptoms are tried in order, on every command, since scripts and plugins
// pass on the words of the tools that they call.
//
// az and gcloud advise logging in after nearly any failure, so that advice is
// not a symptom, and what is sure comes before what is likely.
var symptoms = []symptom{
	// Microsoft Entra's numbers, as az, azd and kubelogin print them.
	{says(`AADSTS700027\b.*key used is expired`), ended, hintCertificate},
	{entra(aadsts.Throttled), throttled, ""},
	{entra(aadsts.Passing), passing, ""},
	{entra(aadsts.AssertionEnded), ended, hintAssertion},
	{entra(aadsts.SecretEnded), ended, hintSecret},
	{entra(aadsts.LoginEnded), ended, ""},
	{entra(aadsts.Misconfigured), misconfigured, ""},

	// The network and the issuer.
	{says(`(?i)CERTIFICATE_VERIFY_FAILED|certificate signed by unknown authority|SSL certificate problem`), misconfigured, ""},
	{says(`(?i)Too Many Requests`), throttled, ""},
	{says(`(?i)\b5\d\d Server Error|Service Unavailable|Bad Gateway|Gateway Time-?out|Internal Server Error|temporarily_unavailable|\bserver_error`), passing, ""},
	{says(`(?i)Max retries exceeded|Connection (?:refused|reset|aborted)|timed out|i/o timeout|no such host|name resolution|Unable to find the server`), passing, ""},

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

var unknownSubscription = says(`Subscription '.*' not found`)
