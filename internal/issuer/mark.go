package issuer

import (
	"net/http"
	"regexp"

	"github.com/credfresh/credfresh/internal/aadsts"
	"github.com/credfresh/credfresh/tokensource"
)

// A Grant is whose login a request offered, which decides what a "no" means.
type Grant int

// The grants.
const (
	Machine      Grant = iota // a "no" is permanent
	Person                    // a "no" ends the login, unless it is about the configuration
	UnknownGrant              // a "no" ends the login if it is about the grant
)

// The structure of a reply says whether the issuer said no. These only refine that.
var (
	// RFC 6749's code, and OpenID Connect's.
	grantCode = regexp.MustCompile(`(?i)^(?:invalid_grant|(?:consent|interaction|login)_required)$`)

	// Words about the refresh token, which are not the name of the grant type.
	grantWords = regexp.MustCompile(`(?i)(?:bad|invalid|expired|revoked|unknown|inactive)[ _]refresh.?token|` +
		`refresh.?token(?:[\W_]+(?:is|was|has|been|provided))*[\W_]+(?:invalid|not.valid|expired|revoked|not.found|already.used)`)

	configCode  = regexp.MustCompile(`(?i)^(?:invalid_(?:client|scope|resource|target)|unsupported_grant_type|incorrect_client_credentials)$`)
	clientWords = regexp.MustCompile(`(?i)client|authori[sz]|authentic|credential|basic`)
)

// BlamesGrant reports whether the issuer accepted the client and not its grant.
func (e *Error) BlamesGrant() bool {
	return grantCode.MatchString(e.Code) || grantWords.MatchString(e.Code) || grantWords.MatchString(e.Reason)
}

// BlamesConfig reports whether a new login would meet the same answer.
func (e *Error) BlamesConfig() bool { return configCode.MatchString(e.Code) }

// BlamesClient reports whether the issuer may not have got as far as the grant.
func (e *Error) BlamesClient() bool {
	return clientWords.MatchString(e.Code+" "+e.Reason) || e.Status == http.StatusUnauthorized && e.Code+e.Reason == ""
}

// SaidNo reports whether the issuer itself turned the request down, and not just for now.
func (e *Error) SaidNo() bool { return tokensource.IsFatal(e.Mark(Machine, "")) }

// Mark returns e with its meaning for a Renewer. logIn says how a person logs in again.
func (e *Error) Mark(grant Grant, logIn string) error { return e.MarkOn(e, grant, logIn) }

// MarkOn is [Error.Mark] for an error that stands for e, such as an SDK's.
func (e *Error) MarkOn(err error, grant Grant, logIn string) error {
	status, header := e.judged()
	marked, entra := tokensource.IssuerStatusError(status, header, err), aadsts.Diagnose(e.Reason)
	switch {
	case !tokensource.IsFatal(marked):
		return marked
	case entra.Meaning == aadsts.Transient, entra.Meaning == aadsts.Throttled:
		return entra.Mark(err, logIn)
	case entra.Meaning == aadsts.Misconfigured && entra.Advice != "":
		return entra.Mark(marked, "")
	case entra.Advice != "":
		return entra.Mark(err, "") // unlike a command, a credential keeps no login to repeat afterwards
	case grant != Machine && e.BlamesGrant(), grant == Person && !e.BlamesConfig():
		return &tokensource.ExpiredTokenError{Err: err, Hint: logIn}
	case entra.Meaning == aadsts.LoginEnded:
		return entra.Mark(err, logIn)
	default:
		return marked
	}
}

// Transient returns err, which stands for e, with no mark but any pause that the
// issuer asked for. It is for a "no" that the caller knows will pass.
func (e *Error) Transient(err error) error {
	_, header := e.judged()
	return tokensource.IssuerStatusError(http.StatusServiceUnavailable, header, err)
}
