package aws

import (
	"errors"
	"net/http"
	"regexp"
	"strconv"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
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

// replyIn returns the response that err reports, or nil if nobody answered,
// and its error code. Where the response is lost, the status stands in for it.
func replyIn(err error) (resp *http.Response, code string) {
	if said := smithy.APIError(nil); errors.As(err, &said) {
		code = said.ErrorCode()
	}
	if resp := responseIn(err); resp != nil {
		return resp, code
	}

	var (
		status int
		answer interface{ HTTPStatusCode() int }
		text   = err.Error()
	)
	if errors.As(err, &answer) {
		status = answer.HTTPStatusCode()
	} else if at := statusText.FindStringSubmatchIndex(text); at != nil {
		status, _ = strconv.Atoi(text[at[2]:at[3]]) // three digits
		for _, match := range codeText.FindAllStringSubmatch(text[at[3]:], 3) {
			if code == "" && match[1] != "RequestID" && match[1] != "HostID" {
				code = match[1]
			}
		}
	}
	if status == 0 {
		return nil, code
	}
	return &http.Response{StatusCode: status}, code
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
func statusOf(err error) int {
	if resp, _ := replyIn(err); resp != nil {
		return resp.StatusCode
	}
	return 0
}
