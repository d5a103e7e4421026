package aws

import (
	"errors"
	"net/http"
	"time"

	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// A verdict says what a service's error means for the keys that signed the request.
type verdict int

const (
	notExpiry verdict = iota
	perhaps           // worth one look for other keys, but no proof
	expired
)

// refusals is what "expired" looks like, by error code. A reply to HEAD has no
// body, so the SDK makes its code from the status.
var refusals = map[string]func(reply) verdict{
	"ExpiredToken":          always,        // STS, IAM, S3
	"ExpiredTokenException": always,        // the JSON protocols
	"TokenRefreshRequired":  always,        // S3
	"RequestExpired":        unlessSkewed,  // EC2's word both for this and for a wrong clock
	"BadRequest":            bareHead,      // S3's ExpiredToken, to a HEAD
	"InvalidAccessKeyId":    afterExpiry,   // MinIO, which forgets expired keys
	"Forbidden":             forbiddenHead, // the same, to a HEAD
}

// A reply is what the table's rules have to go on.
type reply struct {
	*http.Response
	head  bool
	token token
}

// judge looks up the error of a signed request in the table.
func judge(err error, in middleware.FinalizeInput, t token) verdict {
	rule, resp := refusals[codeAboutKeys(err)], responseIn(err)
	req, isHTTP := in.Request.(*smithyhttp.Request)
	if rule == nil || resp == nil || !isHTTP {
		return notExpiry
	}
	return rule(reply{resp, req.Method == http.MethodHead, t})
}

// codeAboutKeys returns no code for an error that the service's model
// declares, which is about a token in the input. STS is the exception: it
// declares one for all its operations, and those that take a token are unsigned.
func codeAboutKeys(err error) string {
	var said *smithy.GenericAPIError
	if errors.As(err, &said) {
		return said.Code
	}
	var declared *ststypes.ExpiredTokenException
	if errors.As(err, &declared) {
		return declared.ErrorCode()
	}
	return ""
}

func always(reply) verdict { return expired }

// tolerance is the least clock skew for which any service refuses a request.
const tolerance = 5 * time.Minute

func unlessSkewed(r reply) verdict {
	theirs, err := http.ParseTime(r.Header.Get("Date"))
	switch {
	case err != nil:
		return perhaps
	case theirs.Sub(r.signedAt()).Abs() < tolerance:
		return expired
	}
	return notExpiry
}

// signedAt returns our clock as the service saw it. The SDK corrects that for
// any skew it has measured.
func (r reply) signedAt() time.Time {
	if r.Request != nil {
		if t, err := time.Parse("20060102T150405Z", r.Request.Header.Get("X-Amz-Date")); err == nil {
			return t
		}
	}
	return time.Now()
}

func bareHead(r reply) verdict {
	if !r.head || !r.token.Value.temporary() {
		return notExpiry
	}
	return max(perhaps, afterExpiry(r))
}

func afterExpiry(r reply) verdict {
	switch {
	case !r.token.Value.temporary():
		return notExpiry
	case r.token.ExpiryAssumed:
		return perhaps
	case time.Now().Before(r.token.Expiry):
		return notExpiry
	}
	return expired
}

// forbiddenHead leaves Amazon's own 403 alone. There it is never expiry, and
// is the everyday answer about a missing object.
func forbiddenHead(r reply) verdict {
	if !r.head || r.Header.Get("Server") == "AmazonS3" {
		return notExpiry
	}
	return afterExpiry(r)
}

// authenticated reports whether the outcome of a request shows that its keys
// work. A poll that has only ever heard "not found" has shown that too.
func authenticated(err error) bool {
	if err == nil {
		return true
	}
	resp := responseIn(err)
	if resp == nil {
		return false
	}
	said := errors.As(err, new(smithy.APIError))
	unmodelled := errors.As(err, new(*smithy.GenericAPIError))
	return resp.StatusCode == http.StatusNotFound || resp.StatusCode == http.StatusBadRequest && said && !unmodelled
}

// responseIn returns the response that err reports, if there was one.
func responseIn(err error) *http.Response {
	var e *smithyhttp.ResponseError
	if !errors.As(err, &e) || e.Response == nil || e.Response.Response == nil || e.Response.StatusCode == 0 {
		return nil
	}
	return e.Response.Response
}
