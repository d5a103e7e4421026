package aws

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

var (
	// personalIssuers are the services that are asked only with a person's login.
	personalIssuers = []string{"SSO", "SSO OIDC", "Signin"}

	// endedCodes are how STS says that what it was shown has run out.
	endedCodes = []string{
		"ExpiredToken",          // the parent keys
		"InvalidClientTokenId",  // parent keys that it no longer knows
		"ExpiredTokenException", // a web identity token
		"IDPRejectedClaim",      // the same
	}
)

// classify marks a provider's error as the end of a login, a fault in the
// configuration, or transient. hint says how the login is renewed.
func classify(err error, hint string) error {
	var parent *noKeysError
	switch text := err.Error(); {
	case errors.As(err, &parent):
		return parent.err
	case tokensource.IsFatal(err):
		return err
	case errors.As(err, new(*credentials.StaticCredentialsEmptyError)):
		return tokensource.Permanent(err)
	case strings.Contains(text, "process provider error") && strings.Contains(text, "process output"):
		// The SDK's text quotes all of the output.
		return tokensource.Permanent(errors.New("credential_process did not print valid version 1 JSON"))
	case strings.Contains(text, "Missing Region"): // the endpoint rules have no typed errors
		return tokensource.Permanent(fmt.Errorf("%w; set AWS_REGION or the profile's region", err))
	}

	r := replyIn(err)
	marked := tokensource.IssuerStatusError(r.status, r.header, err)
	service, _ := failedOperation(err)
	switch {
	case r.status == 0 && !slices.Contains(personalIssuers, service) && cachedLoginEnded(err): // newer SDKs also say so of a request that got no answer
		// The SDK's words are long, and advise another command than the hint.
		err = redact.Reword(err, "the saved login has expired, or is missing or unreadable", longestReason)
	case !tokensource.IsFatal(marked):
		return marked
	case slices.Contains(personalIssuers, service):
		err = redact.Reword(err, service+" answered "+r.reason(), longestReason)
	case !slices.Contains(endedCodes, r.code) && r.status != http.StatusUnauthorized:
		return marked
	}
	return &tokensource.ExpiredTokenError{Err: err, Hint: hint}
}

const longestReason = 120

// deadCache matches what the SDK says of a login on disk that is over, since
// the types of these errors are internal or only in newer releases. Those also
// say "cannot be refreshed" of any failure, even the network's, but then a cause follows.
var deadCache = regexp.MustCompile(`failed to (read|parse) cached SSO token file|cached SSO token must contain|` +
	`cached SSO token is expired, or not present, and cannot be refreshed\s*$|the SSO session has expired or is invalid|please reauthenticate`)

// cachedLoginEnded reports whether the SDK found the login on disk to be over.
func cachedLoginEnded(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if errors.As(err, new(*ssocreds.InvalidTokenError)) || deadCache.MatchString(err.Error()) {
			return true
		}
	}
	return false
}
