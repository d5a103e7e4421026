package issuer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/credfresh/credfresh/internal/aadsts"
	"github.com/credfresh/credfresh/internal/pattern"
	"github.com/credfresh/credfresh/internal/redact"
)

// maxQuote is how many bytes of each of an issuer's texts an error repeats.
const maxQuote = 500

// An Error is a reply that brought no token. It keeps nothing of the body but the
// code and the reason, masked and cut short. [Error.Mark] gives it its kind.
type Error struct {
	Status int
	Code   string
	Reason string

	name   string
	cause  func(*Error) error
	defect string // our own words, for a reply that names no error

	// judged returns the status and header as the issuer should have sent them. It
	// is a function, so that no dump of the error shows the header.
	judged func() (int, http.Header)
}

// Failure returns what r says in place of a token.
func (r *Reply) Failure() *Error {
	code, reason := r.codeAndReason()
	e := &Error{
		Status: r.Status,
		Code:   redact.FirstLine(code, maxQuote, r.secrets...),
		Reason: redact.FirstLine(reason, maxQuote, r.secrets...),
		name:   r.name,
		cause:  r.cause,
	}

	// Some issuers give 200 with an error, or call their JSON or their verdict on a
	// token a web page. Google's metadata server does say no in HTML.
	status, header := r.Status, r.Header.Clone()
	if header == nil {
		header = http.Header{}
	}
	if r.OK() && code != "" {
		status = http.StatusBadRequest
	}
	if header.Get("Metadata-Flavor") == "Google" {
		header.Del("Content-Type")
	} else if code != "" || json.Valid(r.Body) || e.BlamesGrant() || header.Get("Content-Type") == "" {
		header.Set("Content-Type", http.DetectContentType(r.Body))
	}
	e.judged = func() (int, http.Header) { return status, header }
	return e
}

// Unusable returns the marked error of a reply that has the given defect, such as
// "no token". The issuer's own reason, if it gave one, takes the defect's place.
func (r *Reply) Unusable(defect string) error {
	e := r.Failure()
	e.defect = defect
	return e.Mark(Machine, "")
}

// sentence matches a body that is a little plain text.
var sentence = pattern.Lazy(`^\w[^<>{}=\n]{0,500}(?:\n[^<>{}]{0,1000})?$`)

// codeAndReason reads an error of any shape. Either part may be empty.
func (r *Reply) codeAndReason() (code, reason string) {
	if code = r.fields["error"]; code != "" {
		reason = cmp.Or(r.fields["error_description"], r.fields["error_message"], r.fields["message"])
		var entra struct {
			Numbers []int `json:"error_codes"`
		}
		if json.Unmarshal(r.Body, &entra) == nil && len(entra.Numbers) > 0 && entra.Numbers[0] != aadsts.In(reason) {
			reason = strings.TrimSuffix(fmt.Sprintf("AADSTS%d: %s", entra.Numbers[0], reason), ": ")
		}
		return code, reason
	}
	if r.Status < http.StatusBadRequest {
		return "", ""
	}
	if r.Status < http.StatusInternalServerError && sentence().Match(r.Body) {
		return "", string(r.Body)
	}

	nested := nestedError(r.Body)
	var words string
	_ = json.Unmarshal(nested, &words) // as Vault lists them
	inner := scalarsIn(nested)
	first := func(names ...string) (found string) {
		for _, name := range names {
			if value := cmp.Or(inner[name], r.fields[name]); value != strconv.Itoa(r.Status) {
				found = cmp.Or(found, value)
			}
		}
		return found
	}
	return cmp.Or(first("error_code", "errorcode", "errortype", "code"), inner["status"]),
		cmp.Or(first("error_description", "error_message", "errormessage", "errorsummary", "message", "msg", "detail", "title"), words)
}

// nestedError returns the object that some issuers give as their error, or the
// first in their list of errors. It is nil if there is none.
func nestedError(body []byte) json.RawMessage {
	var outer struct {
		Error  json.RawMessage
		Errors []json.RawMessage
	}
	_ = json.Unmarshal(body, &outer) // a field of another type is skipped
	if len(outer.Errors) > 0 && !bytes.HasPrefix(outer.Error, []byte("{")) {
		return outer.Errors[0]
	}
	return outer.Error
}

// StatusLine returns the status as in "400 Bad Request".
func (e *Error) StatusLine() string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", e.Status, http.StatusText(e.Status)))
}

func (e *Error) Error() string {
	text := e.name + " answered " + e.StatusLine()
	switch {
	case e.Code != "" && e.Reason != "":
		return fmt.Sprintf("%s: %s (%s)", text, e.Code, e.Reason)
	case e.Code+e.Reason != "":
		return text + ": " + e.Code + e.Reason
	case e.Status/100 == 3:
		return text + ", and a request with a secret follows no redirect"
	case e.defect != "":
		return text + " with " + e.defect
	default:
		return text + " with neither a token nor a reason"
	}
}

// Unwrap returns what the Client's Cause makes of e.
func (e *Error) Unwrap() error {
	if e.cause == nil {
		return nil
	}
	return e.cause(e)
}
