package google

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// maxQuote is how many bytes of each of an issuer's texts an error repeats.
const maxQuote = 400

// failure judges an attempt that brought no token by its last exchange. cause
// is x/oauth2's error, if it gave one.
func (r *recorder) failure(cause error) error {
	switch {
	case r.err != nil:
		return redact.Error(fmt.Errorf("the request to %s failed: %w", r.host, r.err), r.secrets...)
	case r.ctx.Err() != nil && r.resp == nil:
		return r.ctx.Err()
	case r.resp == nil:
		return r.localFailure(cause)
	}

	resp := *r.resp
	if resp.Header.Get("Metadata-Flavor") == "Google" {
		resp.Header = resp.Header.Clone()
		resp.Header.Del("Content-Type") // the metadata server says no in HTML, so this is no proxy's page
	}
	refused := r.refusal()
	err := tokensource.IssuerError(&resp, refused)
	switch {
	case !tokensource.IsFatal(err):
		return err
	case r.form.Has("refresh_token"):
		return &tokensource.ExpiredTokenError{Err: refused, Hint: loginHint}
	case r.form.Has("subject_token") && r.assertionFault() != "":
		return fmt.Errorf("%w; %s %s", err, r.file.AssertionSource.File, r.assertionFault())
	case r.form.Has("subject_token") && ranOut(r.form.Get("subject_token"), refused):
		return &tokensource.ExpiredTokenError{Err: refused, Hint: r.assertionHint()}
	default:
		return err
	}
}

// localFailure judges an error that came before any request: from a key, or
// from the file or program that gives a federation its assertion.
func (r *recorder) localFailure(cause error) error {
	if r.file == nil {
		return tokensource.Permanent(redact.Error(cause, r.secrets...))
	}
	err := unusableFile(r.file, cause)
	switch {
	case strings.Contains(err.Error(), "executable is expired"):
		return &tokensource.ExpiredTokenError{Err: err, Hint: r.assertionHint()}
	case strings.Contains(err.Error(), "failed with exit code"), errors.Is(cause, context.DeadlineExceeded):
		return err
	default:
		return tokensource.Permanent(err)
	}
}

// saysStale matches the Security Token Service's words for an old assertion.
var saysStale = regexp.MustCompile(`(?i)\bstale\b|expired`)

func ranOut(assertion string, refused *refusal) bool {
	expiry := claimsOf(assertion).Expiry
	return saysStale.MatchString(refused.description) || expiry > 0 && expiry <= float64(time.Now().Unix())
}

// assertionFault says what is wrong with an assertion's file that Google's
// reply would not explain.
func (r *recorder) assertionFault() string {
	switch assertion := r.form.Get("subject_token"); {
	case r.file.AssertionSource.File == "":
		return ""
	case assertion == "":
		return "is empty"
	case strings.HasPrefix(assertion, "\ufeff") || strings.ContainsRune(assertion, 0):
		return "must be UTF-8 with no byte order mark"
	default:
		return ""
	}
}

func (r *recorder) assertionHint() string {
	if path := r.file.AssertionSource.File; path != "" {
		return "write a new token to " + path
	}
	return "log in again to the identity provider that " + r.file.Name + " names"
}

// A refusal is a reply that brought no token. It keeps nothing of the body but
// the error's code and description, masked and cut short.
type refusal struct {
	host              string
	status            int
	code, description string
}

func (r *recorder) refusal() *refusal {
	var code string
	var api struct{ Status, Message string }
	_, _ = json.Unmarshal(r.reply.Error, &code), json.Unmarshal(r.reply.Error, &api) // it is one or the other, or neither
	description := cmp.Or(r.reply.Description, api.Message)
	switch status := r.resp.StatusCode; {
	case code != "" || description != "":
	case status/100 == 2:
		description = "no usable token"
	case status/100 == 3:
		description = "a token request follows no redirect"
	case r.resp.Header.Get("Metadata-Flavor") != "Google":
	case status == http.StatusNotFound:
		description = "this machine has no service account"
	case !strings.HasPrefix(string(r.body), "<"):
		description = string(r.body) // GKE explains itself in plain text
	}
	quote := func(text string) string { return redact.FirstLine(text, maxQuote, r.secrets...) }
	return &refusal{r.host, r.resp.StatusCode, quote(cmp.Or(code, api.Status)), quote(description)}
}

func (r *refusal) statusLine() string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", r.status, http.StatusText(r.status)))
}

func (r *refusal) Error() string {
	text := r.host + " answered " + r.statusLine()
	if r.code != "" {
		text += ": " + r.code
	}
	if r.description != "" {
		text += " (" + r.description + ")"
	}
	return text
}

// As serves code that was written for x/oauth2's error.
func (r *refusal) As(target any) bool {
	retrieve, ok := target.(**oauth2.RetrieveError)
	if ok {
		resp := &http.Response{StatusCode: r.status, Status: r.statusLine(), Header: http.Header{}, Body: http.NoBody}
		*retrieve = &oauth2.RetrieveError{Response: resp, ErrorCode: r.code, ErrorDescription: r.description}
	}
	return ok
}
