package azure

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/credfresh/credfresh/internal/aadsts"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	longestReply  = 1 << 20 // of an issuer's, in bytes
	longestReason = 1000    // of what an error quotes from one
)

// classify sorts an error of a credential's as a Source must, and rewords
// azidentity's as one line that holds none of the given secrets.
func classify(err error, secrets []string) error {
	if tokensource.IsFatal(err) {
		return err
	}
	if errors.As(err, new(*azidentity.AuthenticationRequiredError)) {
		return &tokensource.ExpiredTokenError{Err: err, Hint: hintLogIn}
	}
	if r, ok := replyIn(err); ok {
		return r.classify(redact.Reword(err, r.String(), longestReason, secrets...))
	}

	// azidentity has flattened the cause, so only text is left to go by.
	text := troubleshootingLink.ReplaceAllString(err.Error(), "")
	text = quotedReply.ReplaceAllString(text, "the reply is not the expected JSON")
	fromSDK := errors.As(err, new(*azidentity.AuthenticationFailedError))
	if fromSDK || len(secrets) > 0 {
		err = redact.Reword(err, text, longestReason, secrets...)
	}
	return sortByText(text).apply(err)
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

	status int
	pause  time.Duration
}

// replyIn returns the reply that err reports, if it reports one.
func replyIn(err error) (reply, bool) {
	var failed *azidentity.AuthenticationFailedError
	if !errors.As(err, &failed) || failed.RawResponse == nil {
		return reply{}, false
	}
	r := reply{status: failed.RawResponse.StatusCode, pause: retryAfter(failed.RawResponse)}
	if body, err := runtime.Payload(failed.RawResponse); err == nil && len(body) <= longestReply {
		_ = json.Unmarshal(body, &r) // a proxy's page leaves the status to go by
	}
	return r, true
}

func retryAfter(resp *http.Response) time.Duration {
	value := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}

// number returns the AADSTS number, or 0.
func (r reply) number() int {
	if len(r.Codes) > 0 {
		return r.Codes[0]
	}
	return aadsts.In(r.Description)
}

func (r reply) String() string {
	text := fmt.Sprintf("%d %s", r.status, cmp.Or(r.Error, http.StatusText(r.status)))
	if n := r.number(); n != aadsts.In(r.Description) {
		text += fmt.Sprintf(": AADSTS%d", n)
	}
	if reason := cmp.Or(r.Description, r.Message); reason != "" {
		text += ": " + reason
	}
	return text
}

func (r reply) classify(err error) error {
	o := sortReply(r)
	if o.kind == passing && r.pause > 0 {
		return tokensource.RetryAfter(err, r.pause)
	}
	return o.apply(err)
}
