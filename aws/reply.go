package aws

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/peek"
)

// The SDK's errors often arrive as text: S3 Express flattens them, and so do
// Terraform's diagnostics. These match what such a text says of the reply.
var (
	operationText = regexp.MustCompile(`operation error ([\w ]+): (\w+),`)
	statusText    = regexp.MustCompile(`response error StatusCode: (\d{3}),`)
	codeText      = regexp.MustCompile(`, (?:api error )?([A-Z][A-Za-z]+): `)
)

// failedOperation returns the innermost of the operations that err names.
func failedOperation(err error) (service, name string) {
	all := operationText.FindAllStringSubmatch(err.Error(), -1)
	if all == nil {
		return "", ""
	}
	return all[len(all)-1][1], all[len(all)-1][2]
}

// A reply is what a service said in place of a result.
type reply struct {
	status        int         // zero if nobody answered
	header        http.Header // nil if it is lost
	code, message string
}

// reason returns the service's own words.
func (r reply) reason() string {
	return strings.TrimSuffix(cmp.Or(r.code, http.StatusText(r.status))+": "+r.message, ": ")
}

// replyIn returns the reply that err reports.
func replyIn(err error) (r reply) {
	if said := smithy.APIError(nil); errors.As(err, &said) {
		r.code, r.message = said.ErrorCode(), said.ErrorMessage()
	}
	var answer interface{ HTTPStatusCode() int }
	text := err.Error()
	if resp := responseIn(err); resp != nil {
		r.status, r.header = resp.StatusCode, resp.Header
	} else if errors.As(err, &answer) {
		r.status = answer.HTTPStatusCode()
	} else if at := statusText.FindStringSubmatchIndex(text); at != nil {
		r.status, _ = strconv.Atoi(text[at[2]:at[3]]) // three digits
		for _, match := range codeText.FindAllStringSubmatch(text[at[3]:], 3) {
			if r.code == "" && match[1] != "RequestID" && match[1] != "HostID" {
				r.code = match[1]
			}
		}
	}
	return r
}

// readReply reads an error in any of AWS's protocols, with no SDK to know which.
func readReply(resp *http.Response) reply {
	var said struct {
		Type    string `json:"__type"`
		Code    string
		Message string

		Error  struct{ Code, Message string } `json:"-"`                    // the query protocol's
		Errors struct{ Code, Message string } `json:"-" xml:"Errors>Error"` // EC2's
	}
	if body := []byte(input.Text(peek.Body(resp))); json.Unmarshal(body, &said) != nil {
		_ = xml.Unmarshal(body, &said) // a body that is neither says nothing
	}
	// A type may be written as "namespace#Code:URL".
	code, _, _ := strings.Cut(cmp.Or(resp.Header.Get("X-Amzn-Errortype"), said.Type, said.Code, said.Error.Code, said.Errors.Code), ":")
	return reply{
		status: resp.StatusCode, header: resp.Header,
		code: code[strings.LastIndex(code, "#")+1:], message: cmp.Or(said.Message, said.Error.Message, said.Errors.Message),
	}
}

// responseIn returns the response that err holds, if there was one.
func responseIn(err error) *http.Response {
	var e *smithyhttp.ResponseError
	if !errors.As(err, &e) || e.Response == nil || e.Response.Response == nil || e.Response.StatusCode == 0 {
		return nil
	}
	return e.Response.Response
}

// statusOf returns the HTTP status that err reports, or zero if nobody answered.
func statusOf(err error) int { return replyIn(err).status }
