package azure

import (
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	longestReason = 1000 // of what an error quotes from azidentity's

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
	if failure, resp := failureIn(err, c.secrets...); failure != nil {
		return c.markFailure(redact.Reword(err, failure.Error(), longestReason, c.secrets...), failure, resp)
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

// failureIn returns the issuer's reply that err reports, if it reports one.
func failureIn(err error, secrets ...string) (*issuer.Error, *http.Response) {
	var failed *azidentity.AuthenticationFailedError
	if !errors.As(err, &failed) || failed.RawResponse == nil {
		return nil, nil
	}
	resp := failed.RawResponse
	body, err := runtime.Payload(resp)
	if err != nil || len(body) > issuer.DefaultLimit {
		body = nil // which leaves the status to go by
	}
	return issuer.Client{}.Parse(resp.Request, resp.StatusCode, resp.Header, body, secrets...).Failure(), resp
}

// markFailure marks err, which stands for the failure in resp.
func (c sdkCredential) markFailure(err error, failure *issuer.Error, resp *http.Response) error {
	switch {
	case isUpdating(resp):
		return failure.Transient(err)
	case c.logIn != "":
		return failure.MarkOn(err, issuer.UnknownGrant, c.logIn)
	default:
		return failure.MarkOn(err, issuer.Machine, "")
	}
}

// isUpdating reports whether resp is how a managed identity's endpoint answers
// while it is being updated.
func isUpdating(resp *http.Response) bool {
	req := resp.Request
	fromEntra := req != nil && (issuer.IsDiscovery(req) || strings.HasSuffix(req.URL.Path, "/oauth2/v2.0/token"))
	return !fromEntra && (resp.StatusCode == http.StatusNotFound || resp.StatusCode == http.StatusGone)
}
