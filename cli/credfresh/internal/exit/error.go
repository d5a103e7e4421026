package exit

import (
	"errors"
	"strings"

	"github.com/credfresh/credfresh/internal/pattern"
	"github.com/credfresh/credfresh/tokensource"
)

// An Error is a failure in the parts that a person is told. In this form it can
// also pass from one credfresh process to another.
type Error struct {
	Code    int    `json:"code"`
	Subject string `json:"subject,omitempty"` // the credential or the file that failed, if that is known
	Advice  string `json:"advice,omitempty"`  // what to do, unless Cause says it
	Cause   string `json:"cause"`
}

func (e *Error) Error() string {
	if e.Advice == "" {
		return e.Cause
	}
	return e.Cause + "; " + e.Advice
}

// awsPreamble matches the hundred characters that the AWS SDK puts before what a service said.
var awsPreamble = pattern.Lazy(`(?:failed to retrieve credentials, )?operation error [\w ]+: (\w+), https response error StatusCode: (\d+), RequestID: [\w-]*, (?:api error )?`)

// Explain takes err apart.
func Explain(err error) *Error {
	e := &Error{Code: Code(err), Cause: awsPreamble().ReplaceAllString(err.Error(), "$1 answered $2 ")}
	if inner := new(Error); errors.As(err, &inner) {
		e.Subject, e.Advice = inner.Subject, inner.Advice
	} else if expired := new(tokensource.ExpiredTokenError); errors.As(err, &expired) {
		e.Subject, e.Advice = expired.Source, expired.Hint
	}
	if e.Advice != "" {
		e.Cause = strings.ReplaceAll(e.Cause, "; "+e.Advice, "")
	} else if e.Code == Outage {
		e.Advice = "check the network, or wait for the issuer to come back"
	}
	return e
}
