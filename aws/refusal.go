package aws

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"time"

	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/credfresh/credfresh/tokensource"
)

// A refusalKind says what a service's error means for the keys that signed the request.
type refusalKind int

const (
	notRefused   refusalKind = iota
	maybeRefused             // worth one look for other keys, but no proof
	expired
)

func (k refusalKind) mark(err error) error {
	if k == expired {
		return tokensource.Refused(err)
	}
	return tokensource.MaybeRefused(err)
}

// refusals is what a refusal of the keys looks like, by error code. A reply to
// HEAD has no body, so the SDK makes its code from the status.
var refusals = map[string]func(evidence) refusalKind{
	"ExpiredToken":          always,       // STS, IAM, S3
	"ExpiredTokenException": always,       // the JSON protocols
	"TokenRefreshRequired":  always,       // S3
	"RequestExpired":        unlessSkewed, // EC2's word both for this and for a wrong clock
	"BadRequest":            bareHead,     // S3's ExpiredToken, to a HEAD

	"InvalidAccessKeyId": expiredOrUnknown, // S3; and MinIO, which forgets expired and revoked keys
	"InvalidTokenId":     expiredOrUnknown, // MinIO
	"Forbidden":          forbiddenHead,    // the same, to a HEAD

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

// keyPropagation is for how long new keys may still be unknown to a service. Their
// refusal goes to the program's retryer, as it does without us. Token.Propagation would
// resend at a pace of its own, and hold up the error for keys that were merely mistyped.
const keyPropagation = 5 * time.Second

// The evidence is what the table's rules have to go on.
type evidence struct {
	reply
	head  bool
	date  string // the request's X-Amz-Date
	token token  // what the request was signed with
}

// refusalWords stand in for a code, where a service such as OpenSearch sends none.
var refusalWords = map[string]string{
	"the security token included in the request is expired": "ExpiredTokenException",
	"the security token included in the request is invalid": "InvalidClientTokenId",
	"the request signature we calculated does not match":    "SignatureDoesNotMatch",
}

func (r evidence) kind() refusalKind {
	code := cmp.Or(r.header.Get("X-Minio-Error-Code"), r.code) // which names the cause even of a HEAD
	for words, meaning := range refusalWords {
		if refusals[code] == nil && strings.HasPrefix(strings.ToLower(r.message), words) {
			code = meaning
		}
	}
	if rule := refusals[code]; rule != nil {
		return rule(r)
	}
	return notRefused
}

// classifyRefusal looks up the error of an SDK's request in the table. t is what its operation was given to sign with.
func classifyRefusal(err error, req *smithyhttp.Request, t token) refusalKind {
	resp := responseIn(err)
	_, operation := failedOperation(err)
	if flattened := resp == nil && operation == createSession; !flattened && (resp == nil || !aboutKeys(err)) {
		return notRefused
	}
	if sentHeader(req, resp, sessionTokenHeader) != "" {
		return notRefused
	}
	return evidence{replyIn(err), req.Method == http.MethodHead, sentHeader(req, resp, "X-Amz-Date"), t}.kind()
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

// aboutKeys is false of an error that the service's model declares, which is
// about a token in the input. STS is the exception: it declares one for all its
// operations, and those that take a token are unsigned.
func aboutKeys(err error) bool {
	return errors.As(err, new(*smithy.GenericAPIError)) || errors.As(err, new(*ststypes.ExpiredTokenException))
}

func always(evidence) refusalKind { return expired }

// tolerance is the least clock skew for which any service refuses a request.
const tolerance = 5 * time.Minute

func unlessSkewed(r evidence) refusalKind {
	theirs, err := http.ParseTime(r.header.Get("Date"))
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
func (r evidence) signedAt() time.Time {
	if t, err := time.Parse("20060102T150405Z", r.date); err == nil {
		return t
	}
	return time.Now()
}

func bareHead(r evidence) refusalKind {
	if !r.head || !r.token.Value.temporary() {
		return notRefused
	}
	return max(maybeRefused, afterExpiry(r))
}

func afterExpiry(r evidence) refusalKind {
	switch {
	case !r.token.Value.temporary(), r.token.ExpiryAssumed:
		return maybeRefused
	case time.Now().Before(r.token.Expiry):
		return notRefused
	}
	return expired
}

// expiredOrUnknown leaves alone keys so new that the service may not have heard of them.
// MinIO has no other word for expiry, so it is taken to mean that of session keys
// whose expiry we could only guess.
func expiredOrUnknown(r evidence) refusalKind {
	switch {
	case r.token.Value.temporary() && r.token.ExpiryAssumed && strings.HasPrefix(r.header.Get("Server"), "MinIO"):
		return expired
	case time.Since(r.token.IssuedAt) < keyPropagation:
		return afterExpiry(r)
	}
	return max(maybeRefused, afterExpiry(r))
}

// unknownKeys leaves alone what a skewed clock explains.
func unknownKeys(r evidence) refusalKind {
	return min(maybeRefused, expiredOrUnknown(r), unlessSkewed(r))
}

// forbiddenHead leaves Amazon's own 403 alone. There it is never expiry, and
// is the everyday answer about a missing object.
func forbiddenHead(r evidence) refusalKind {
	if !r.head || r.header.Get("Server") == "AmazonS3" {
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
