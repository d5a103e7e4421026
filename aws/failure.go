package aws

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"github.com/aws/smithy-go"

	"github.com/credfresh/credfresh/tokensource"
)

// fetchRetryer is for the SDK clients that fetch keys. Backoff is the
// Renewer's job, so it allows only the attempts with which the SDK gets past a
// lost connection or corrects a skewed clock, for which older SDKs need three.
func fetchRetryer() awssdk.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = 3
		o.Retryables = []retry.IsErrorRetryable{
			retry.NoRetryCanceledError{}, retry.RetryableError{}, retry.RetryableConnectionError{},
			retry.RetryableErrorCode{Codes: map[string]struct{}{"SignatureDoesNotMatch": {}}}, // a skewed clock, which older SDKs miss
		}
		o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
	})
}

// loginEnded holds the codes with which an issuer asks for a new login.
var loginEnded = map[string]bool{
	"ExpiredToken":           true, // STS, about the parent keys
	"InvalidClientTokenId":   true, // STS, about parent keys that it no longer knows
	"ExpiredTokenException":  true, // STS, about a web identity token; SSO, about a refresh token
	"IDPRejectedClaim":       true, // STS, about a web identity token
	"UnauthorizedException":  true, // SSO, about an access token
	"InvalidGrantException":  true, // SSO, when the portal session is over
	"InvalidClientException": true, // SSO, when the client's registration has lapsed
}

// classify marks a provider's error as the end of a login, a fault in the
// configuration, or passing. hint says how the login is renewed.
func classify(err error, hint string) error {
	var parent *noKeysError
	if errors.As(err, &parent) {
		return parent.err
	}
	if tokensource.IsFatal(err) {
		return err
	}
	if errors.As(err, new(*credentials.StaticCredentialsEmptyError)) {
		return tokensource.Permanent(err)
	}
	if errors.As(err, new(*processcreds.ProviderError)) && strings.Contains(err.Error(), "process output") {
		// The SDK's text quotes all of the output.
		return tokensource.Permanent(errors.New("credential_process did not print valid version 1 JSON"))
	}

	code, status := "", statusOf(err)
	var said smithy.APIError
	if errors.As(err, &said) {
		code = said.ErrorCode()
	}
	_, throttled := retry.DefaultThrottleErrorCodes[code]
	switch {
	case throttled, code == "SlowDownException", code == "IDPCommunicationError",
		status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return withPause(err)
	case loginEnded[code], status == http.StatusUnauthorized, cachedLoginEnded(err):
		return &tokensource.ExpiredTokenError{Err: err, Hint: hint}
	case status >= http.StatusBadRequest:
		return tokensource.Permanent(err)
	case strings.Contains(err.Error(), "Missing Region"): // the endpoint rules have no typed errors
		return tokensource.Permanent(fmt.Errorf("%w; set AWS_REGION or the profile's region", err))
	}
	return err
}

// statusOf returns the HTTP status that err reports, or zero if nobody answered.
func statusOf(err error) int {
	var answer interface{ HTTPStatusCode() int }
	if !errors.As(err, &answer) {
		return 0
	}
	return answer.HTTPStatusCode()
}

// deadCache matches what the SDK says of a login on disk that is over, since
// the types of these errors are internal or only in newer releases. Those also
// say "cannot be refreshed" of any failure, even the network's, but then a cause follows.
var deadCache = regexp.MustCompile(`failed to (read|parse) cached SSO token file|cached SSO token must contain|` +
	`cached SSO token is expired, or not present, and cannot be refreshed$|please reauthenticate`)

// cachedLoginEnded reports whether the SDK found the login on disk to be over.
func cachedLoginEnded(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if errors.As(err, new(*ssocreds.InvalidTokenError)) || deadCache.MatchString(err.Error()) {
			return true
		}
	}
	return false
}

// withPause adds the pause that the issuer asked for, if it did.
func withPause(err error) error {
	if resp := responseIn(err); resp != nil {
		if seconds, bad := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 32); bad == nil {
			return tokensource.RetryAfter(err, time.Duration(seconds)*time.Second)
		}
	}
	return err
}
