package oauth

import (
	"net/http"
	"regexp"

	"github.com/credfresh/credfresh/internal/aadsts"
	"github.com/credfresh/credfresh/tokensource"
)

// The structure of a reply says whether the issuer said no. These only refine that.
var (
	retryCode = regexp.MustCompile(`(?i)unavailable|server.?error|internal.?error|slow.?down|rate.?limit|too.?many.?requests|timeout`)
	// It is not the issuer that is unavailable or has timed out.
	personCode = regexp.MustCompile(`(?i)(?:session|account|user|idle).?(?:unavailable|timeout)`)

	// RFC 6749's code, and OpenID Connect's.
	grantCode = regexp.MustCompile(`(?i)^(?:invalid_grant|(?:consent|interaction|login)_required)$`)
	// Words about the refresh token, which are not the name of the grant type.
	grantWords = regexp.MustCompile(`(?i)(?:bad|invalid|expired|revoked|unknown|inactive)[ _]refresh.?token|` +
		`refresh.?token(?:[\W_]+(?:is|was|has|been|provided))*[\W_]+(?:invalid|not.valid|expired|revoked|not.found|already.used)`)

	configCode = regexp.MustCompile(`(?i)^(?:invalid_(?:client|scope|resource|target)|unsupported_grant_type|incorrect_client_credentials)$`)

	clientWords = regexp.MustCompile(`(?i)client|authori[sz]|authentic|credential|basic`)
)

// saidNo reports whether the issuer itself turned the request down.
func (r *replyError) saidNo() bool { return tokensource.IsFatal(r.judge(r)) }

// asksForRetry reports whether the issuer says that it is busy, whatever the status.
func (r *replyError) asksForRetry() bool {
	entra := aadsts.Diagnose(r.reason).Meaning
	return retryCode.MatchString(r.code) && !personCode.MatchString(r.code) || entra == aadsts.Transient || entra == aadsts.Throttled
}

// blamesGrant reports whether the issuer accepted the client and not its grant.
func (r *replyError) blamesGrant() bool {
	return grantCode.MatchString(r.code) || grantWords.MatchString(r.code) || grantWords.MatchString(r.reason)
}

// blamesConfig reports whether a new login would meet the same answer.
func (r *replyError) blamesConfig() bool { return configCode.MatchString(r.code) }

// blamesClient reports whether the issuer may not have got as far as the grant.
func (r *replyError) blamesClient() bool {
	return clientWords.MatchString(r.code+" "+r.reason) || r.status == http.StatusUnauthorized && r.code+r.reason == ""
}

// mark returns r with its meaning for a Renewer. personal says that the request
// offered a person's grant.
func (r *replyError) mark(personal bool, hint string) error {
	if r.saidNo() && (r.blamesGrant() || personal && !r.blamesConfig()) {
		return &tokensource.ExpiredTokenError{Err: r, Hint: hint}
	}
	return r.judge(r)
}
