package azure

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/credfresh/credfresh/internal/peek"
	"github.com/credfresh/credfresh/tokensource"
)

var saysExpired = regexp.MustCompile(`(?i)(?:token|has|is) ?expired|lifetime validation failed`)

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
	{http.StatusUnauthorized, "InvalidAuthenticationInfo", false},  // Storage
	{http.StatusForbidden, "AuthenticationFailed", false},          // Storage, on older API versions
	{http.StatusForbidden, "InvalidTokenError", false},             // Log Analytics
	{http.StatusUnauthorized, "invalid_token", false},              // any service's bearer challenge
}

// verdict returns what resp says about the token that it answers: nil if the
// token was accepted, a refusal such as errChallenged, errDoubtful or
// errStands. The body stays readable from its start.
func verdict(resp *http.Response) error {
	if resp.StatusCode != http.StatusUnauthorized && resp.StatusCode != http.StatusForbidden {
		return nil
	}
	if sent := resp.Request; sent != nil && sent.Response != nil && sent.Header.Get("Authorization") == "" {
		return errStands // from a redirect to another host, which got no token
	}
	if claimsIn(resp) != "" {
		return errChallenged
	}
	body := peek.Body(resp)
	text := strings.Join(resp.Header.Values("WWW-Authenticate"), "\n") + "\n" + string(body)
	result := errStands
	for _, sign := range expirySigns {
		switch {
		case sign.status != resp.StatusCode:
		case strings.Contains(text, sign.code) && (sign.conclusive || saysExpired.MatchString(text)):
			// The response is not quoted, since servers echo tokens.
			return tokensource.Refused(fmt.Errorf("%d %s", sign.status, sign.code))
		case len(body) == 0 && resp.Header.Get("X-Ms-Error-Code") == sign.code:
			result = errDoubtful // the reply to a HEAD has the code but no reason
		}
	}
	return result
}
