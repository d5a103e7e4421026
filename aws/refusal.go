package aws

import (
	"errors"
	"net/http"
	"strings"
	"time"

	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/credfresh/credfresh/tokensource"
)

// A verdict says what a service's error means for the keys that signed the request.
type verdict int

const (
	notRefused   verdict = iota
	maybeRefused         // worth one look for other keys, but no proof
	expired
)

func (v verdict) mark(err error) error {
	if v == expired {
		return tokensource.Refused(err)
	}
	return tokensource.MaybeRefused(err)
}

// refusals is what a refusal of the keys looks like, by error code. A reply to
// HEAD has no body, so the SDK makes its code from the status.
var refusals = map[string]func(reply) verdict{
	"ExpiredToken":          always,       // STS, IAM, S3
	"ExpiredTokenException": always,       // the JSON protocols
	"TokenRefreshRequired":  always,       // S3
	"RequestExpired":        unlessSkewed, // EC2's word both for this and for a wrong clock
	"BadRequest":            bareHead,     // S3's ExpiredToken, to a HEAD

	"InvalidAccessKeyId": afterExpiry,   // S3; and MinIO, which forgets expired keys
	"Forbidden":          forbiddenHead, // the same, to a HEAD

	// Keys that have been rotated, or were read from a half-written file.
	"InvalidClientTokenId":        unknownKeys, // STS, IAM
	"UnrecognizedClientException": unknownKeys, // the JSON protocols
	"AuthFailure":                 unknownKeys, // EC2
	"InvalidToken":                unknownKeys, // S3
	"SignatureDoesNotMatch":       unknownKeys,
	"InvalidSignatureException":   unknownKeys,
}

const (
	// S3 Express trades our keys for a session's, in an operation of its own,
	// and sends the session's token in a header of its own.
	createSession      = "CreateSession"
	sessionTokenHeader = "X-Amz-S3session-Token"
)

// A reply is what the table's rules have to go on.
type reply struct {
	*http.Response
	head  bool
	token token
}

// judge looks up the error of a request in the table. t is what the request's operation was given to sign with.
func judge(err error, req *smithyhttp.Request, t token) verdict {
	resp, code := responseIn(err), codeAboutKeys(err)
	if resp == nil {
		if _, name := failedOperation(err); name == createSession {
			resp, code = replyIn(err)
		}
	}
	rule := refusals[code]
	if rule == nil || resp == nil || sentHeader(req, resp, sessionTokenHeader) != "" {
		return notRefused
	}
	return rule(reply{resp, req.Method == http.MethodHead, t})
}

// sentHeader returns a header of a signed request, which may have been a copy of req.
func sentHeader(req *smithyhttp.Request, resp *http.Response, name string) string {
	if resp != nil && resp.Request != nil {
		return resp.Request.Header.Get(name)
	}
	return req.Header.Get(name)
}

func signedWith(req *smithyhttp.Request, keys Keys) bool {
	return strings.Contains(req.Header.Get("Authorization"), "Credential="+keys.AccessKeyID+"/")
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
		return maybeRefused
	case theirs.Sub(r.signedAt()).Abs() < tolerance:
		return expired
	}
	return notRefused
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
		return notRefused
	}
	return max(maybeRefused, afterExpiry(r))
}

func afterExpiry(r reply) verdict {
	switch {
	case !r.token.Value.temporary(), r.token.ExpiryAssumed:
		return maybeRefused
	case time.Now().Before(r.token.Expiry):
		return notRefused
	}
	return expired
}

// unknownKeys leaves alone what a skewed clock explains, and temporary keys
// whose stated expiry is ahead: AWS may not have heard of those yet.
func unknownKeys(r reply) verdict {
	return min(maybeRefused, afterExpiry(r), unlessSkewed(r))
}

// forbiddenHead leaves Amazon's own 403 alone. There it is never expiry, and
// is the everyday answer about a missing object.
func forbiddenHead(r reply) verdict {
	if !r.head || r.Header.Get("Server") == "AmazonS3" {
		return notRefused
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
