package azure

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/internal/aadsts"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	longestReply  = 1 << 20 // of an issuer's, in bytes
	longestReason = 1000    // of what an error quotes from one

	hintLogIn = "log in again"
)

// mark marks an error of c's as a Source must, and rewords azidentity's as one
// line without c's secret.
func (c sdkCredential) mark(err error) error {
	if tokensource.IsFatal(err) {
		return err
	}
	if errors.As(err, new(*azidentity.AuthenticationRequiredError)) {
		return &tokensource.ExpiredTokenError{Err: err, Hint: hintLogIn}
	}
	if r, ok := replyIn(err); ok {
		return r.mark(redact.Reword(err, r.String(), longestReason, c.secrets...), c.logIn)
	}

	text := troubleshootingLink.ReplaceAllString(err.Error(), "")
	text = quotedReply.ReplaceAllString(text, "the reply is not the expected JSON")
	fromSDK := errors.As(err, new(*azidentity.AuthenticationFailedError))
	if fromSDK || len(c.secrets) > 0 {
		err = redact.Reword(err, text, longestReason, c.secrets...)
	}
	if fromSDK && networkFault.MatchString(text) {
		err = networkError{err}
	}
	return markByText(err, text, c.logIn)
}

var troubleshootingLink = regexp.MustCompile(`To troubleshoot, visit \S+`)

// quotedReply matches where MSAL quotes a reply that it could not decode,
// which may well hold a token.
var quotedReply = regexp.MustCompile(`(?s)json decode error.*`)

// A reply is an issuer's answer to a request that failed.
type reply struct {
	Error       string `json:"error"`
	Description string `json:"error_description"`
	Message     string `json:"message"` // App Service's word for Description
	Codes       []int  `json:"error_codes"`

	resp *http.Response
}

// replyIn returns the reply that err reports, if it reports one.
func replyIn(err error) (reply, bool) {
	var failed *azidentity.AuthenticationFailedError
	if !errors.As(err, &failed) || failed.RawResponse == nil {
		return reply{}, false
	}
	r := reply{resp: failed.RawResponse}
	if body, err := runtime.Payload(r.resp); err == nil && len(body) <= longestReply {
		_ = json.Unmarshal(body, &r) // a proxy's page leaves the status to go by
	}
	return r, true
}

func (r reply) String() string {
	text := fmt.Sprintf("%d %s", r.resp.StatusCode, cmp.Or(r.Error, http.StatusText(r.resp.StatusCode)))
	if len(r.Codes) > 0 && r.Codes[0] != aadsts.In(r.Description) {
		text += fmt.Sprintf(": AADSTS%d", r.Codes[0])
	}
	if reason := cmp.Or(r.Description, r.Message); reason != "" {
		text += ": " + reason
	}
	if r.resp.StatusCode/100 == 3 {
		text += "; a request with a secret follows no redirect"
	}
	return text
}

func (r reply) diagnose() aadsts.Diagnosis { return aadsts.Diagnose(r.String()) }

// mark marks err by r's status. Where that says no, the OAuth error and the
// AADSTS number tell which kind of no.
func (r reply) mark(err error, logIn string) error {
	byStatus := tokensource.IssuerError(r.resp, err)
	diagnosis := r.diagnose()
	switch meaning := diagnosis.Meaning; {
	case !tokensource.IsFatal(byStatus):
		return byStatus
	case r.Error == "temporarily_unavailable", r.Error == "server_error", r.isUpdating():
		return r.transient(err)
	case meaning == aadsts.Transient, meaning == aadsts.Throttled:
		return r.transient(diagnosis.Mark(err, logIn))
	case diagnosis.Advice != "":
		return diagnosis.Mark(err, "") // unlike a command, the credential keeps no login to repeat afterwards
	case logIn != "" && r.refusesGrant():
		return &tokensource.ExpiredTokenError{Err: err, Hint: logIn}
	case meaning != aadsts.Unknown:
		return diagnosis.Mark(err, logIn)
	default:
		return byStatus
	}
}

// transient passes on any pause that r asks for, and leaves out its status.
func (r reply) transient(err error) error {
	return tokensource.IssuerError(&http.Response{StatusCode: http.StatusServiceUnavailable, Header: r.resp.Header}, err)
}

// isUpdating reports whether r is how a managed identity's endpoint answers
// while it is being updated.
func (r reply) isUpdating() bool {
	req := r.resp.Request
	fromEntra := req != nil && (isDiscovery(req) || strings.HasSuffix(req.URL.Path, "/oauth2/v2.0/token"))
	return !fromEntra && (r.resp.StatusCode == http.StatusNotFound || r.resp.StatusCode == http.StatusGone)
}

func (r reply) refusesGrant() bool {
	switch r.Error {
	case "invalid_grant", "interaction_required", "login_required", "consent_required":
		return true
	default:
		return false
	}
}
