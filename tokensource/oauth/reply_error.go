package oauth

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// maxQuote is how many bytes of each of an issuer's texts an error repeats.
const maxQuote = 300

// A replyError is a reply that brought no token. It keeps nothing of the body
// but the error's code and reason, masked and cut short.
type replyError struct {
	status int
	code   string
	reason string
	defect string // our own words, for a reply that names no error

	// judge is tokensource.IssuerError for this reply. It is a function, so that
	// no dump of the error shows the headers.
	judge func(cause error) error
}

func newReplyError(resp *http.Response, body []byte, fields map[string]string, secrets []string) *replyError {
	secrets = append(slices.Clip(secrets), fields["access_token"], fields["refresh_token"], fields["id_token"])
	code, reason := errorIn(resp.StatusCode, body, fields)
	r := &replyError{
		status: resp.StatusCode,
		code:   redact.FirstLine(code, maxQuote, secrets...),
		reason: redact.FirstLine(reason, maxQuote, secrets...),
	}

	// The reply as its issuer should have sent it: some give 200 with an error,
	// 400 when they are busy, or call their JSON or their verdict on a token a web page.
	proper := &http.Response{StatusCode: resp.StatusCode, Header: http.Header{}}
	maps.Copy(proper.Header, resp.Header)
	switch {
	case r.asksForRetry():
		proper.StatusCode = http.StatusServiceUnavailable
	case r.status/100 == 2 && fields["error"] != "":
		proper.StatusCode = http.StatusBadRequest
	}
	if code != "" || json.Valid(body) || r.blamesGrant() || proper.Header.Get("Content-Type") == "" {
		proper.Header.Set("Content-Type", http.DetectContentType(body))
	}
	r.judge = func(cause error) error { return tokensource.IssuerError(proper, cause) }
	return r
}

// sentence matches a body that is one line of plain words.
var sentence = regexp.MustCompile(`^\s*\w[^<>{}=\n]{0,300}\s*$`)

// errorIn finds the code and the reason in a body of any shape. Either may be empty.
func errorIn(status int, body []byte, fields map[string]string) (code, reason string) {
	if code = fields["error"]; code != "" {
		return code, cmp.Or(fields["error_description"], fields["error_message"], fields["message"])
	}
	if status < http.StatusBadRequest {
		return "", ""
	}
	if status < http.StatusInternalServerError && sentence.Match(body) {
		return "", string(body)
	}
	nested := map[string]string{}
	addScalars(nested, nestedError(body))
	first := func(names ...string) (found string) {
		for _, name := range names {
			if value := cmp.Or(nested[name], fields[name]); value != fmt.Sprint(status) {
				found = cmp.Or(found, value)
			}
		}
		return found
	}
	return first("error_code", "errorcode", "errortype", "code"),
		first("error_description", "error_message", "errormessage", "errorsummary", "message", "msg", "detail", "title")
}

// because says what was wrong with a reply that names no error itself.
func (r *replyError) because(defect string) *replyError {
	r.defect = defect
	return r
}

func (r *replyError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the issuer answered %d %s", r.status, http.StatusText(r.status)))
	switch {
	case r.code != "" && r.reason != "":
		return fmt.Sprintf("%s: %s (%s)", text, r.code, r.reason)
	case r.code != "":
		return text + ": " + r.code
	case r.reason != "":
		return text + ": " + r.reason
	case r.status/100 == 3:
		return text + ", and a token request follows no redirect"
	default:
		return text + " with " + cmp.Or(r.defect, "neither a token nor an OAuth error")
	}
}

// As serves code that was written for x/oauth2's error.
func (r *replyError) As(target any) bool {
	retrieve, ok := target.(**oauth2.RetrieveError)
	if ok {
		*retrieve = &oauth2.RetrieveError{ErrorCode: r.code, ErrorDescription: r.reason, Response: &http.Response{
			StatusCode: r.status,
			Status:     fmt.Sprintf("%d %s", r.status, http.StatusText(r.status)),
			Header:     http.Header{},
			Body:       http.NoBody,
		}}
	}
	return ok
}
