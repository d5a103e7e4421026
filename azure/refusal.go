package azure

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/credfresh/credfresh/internal/peek"
	"github.com/credfresh/credfresh/tokensource"
)

var errUnexplained = errors.New("the server refused the request, perhaps for its token")

var (
	saysExpired      = regexp.MustCompile(`(?i)(?:token|has|has been|is) ?expired|lifetime validation failed`)
	saysTokenExpired = regexp.MustCompile(`(?i)token[\w ]{0,20}expired|expired[\w ]{0,20}token|lifetime validation failed`)
)

// expirySigns is how each service says that a token has expired. Most of the
// codes cover other faults too, and count only if the text says so as well.
var expirySigns = []struct {
	status     int
	code       string // in the body or the WWW-Authenticate header
	conclusive bool
}{
	{http.StatusUnauthorized, "ExpiredAuthenticationToken", true},  // Resource Manager
	{http.StatusUnauthorized, "InvalidAuthenticationToken", false}, // Graph
	{http.StatusUnauthorized, "IDX10223", true},                    // Key Vault
	{http.StatusUnauthorized, "TokenExpired", true},                // Key Vault, newer
	{http.StatusUnauthorized, "Provided AAD token", false},         // Cosmos DB
	{http.StatusUnauthorized, "InvalidAuthenticationInfo", false},  // Storage
	{http.StatusForbidden, "AuthenticationFailed", false},          // Storage, on older API versions
	{http.StatusForbidden, "InvalidTokenError", false},             // Log Analytics
	{http.StatusUnauthorized, "invalid_token", false},              // any service's bearer challenge
}

// Refusal returns what resp says about the token that it answers, in the words
// of any Azure service: an error marked [tokensource.Refused] or
// [tokensource.MaybeRefused], or nil if it is not about the token. It is the rule
// of [Credential.Policy], for a client that is not the Azure SDK's. A claims
// challenge counts as any other 401.
//
// The body stays readable from its start, and is not quoted, since servers echo tokens.
func Refusal(resp *http.Response) error {
	if resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden || gotNoToken(resp) {
		return nil
	}
	challenge := strings.Join(resp.Header.Values("WWW-Authenticate"), "\n")
	if err := expiryIn(resp.StatusCode, challenge); err != nil {
		return err // with no wait for the body
	}
	body := peek.Body(resp)
	text := challenge + "\n" + string(body)
	if err := expiryIn(resp.StatusCode, text); err != nil {
		return err
	}
	switch {
	case resp.StatusCode == http.StatusUnauthorized,
		saysTokenExpired.MatchString(text),
		len(body) == 0 && resp.Header.Get("X-Ms-Error-Code") == "AuthenticationFailed", // Storage gives a HEAD no reason
		resp.Header.Get("X-Ms-Substatus") == "5300":                                    // Cosmos DB did not accept the token
		return tokensource.MaybeRefused(fmt.Errorf("%d: %w", resp.StatusCode, errUnexplained))
	default:
		return nil
	}
}

// expiryIn returns a refusal if text has one of the expirySigns, or else nil.
func expiryIn(status int, text string) error {
	for _, sign := range expirySigns {
		if sign.status == status && strings.Contains(text, sign.code) && (sign.conclusive || saysExpired.MatchString(text)) {
			return tokensource.Refused(fmt.Errorf("%d %s", sign.status, sign.code))
		}
	}
	return nil
}

// gotNoToken reports whether resp comes from a redirect to another host.
func gotNoToken(resp *http.Response) bool {
	sent := resp.Request
	return sent != nil && sent.Response != nil && sent.Header.Get("Authorization") == ""
}
