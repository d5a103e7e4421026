package authorizer

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/credfresh/credfresh/tokensource"
)

// The rule is that of package azure's Policy, which a test holds it to.
var (
	// Resource Manager's and Key Vault's codes, on a 401.
	expiryCodes = regexp.MustCompile(`ExpiredAuthenticationToken|IDX10223|TokenExpired`)

	// These cover a token's other faults too, and count only along with saysExpired.
	tokenCodes = map[int]*regexp.Regexp{
		http.StatusUnauthorized: regexp.MustCompile(`InvalidAuthentication(?:Token|Info)|Provided AAD token|invalid_token`),
		http.StatusForbidden:    regexp.MustCompile(`AuthenticationFailed|InvalidTokenError`),
	}

	saysExpired      = regexp.MustCompile(`(?i)(?:token|has|has been|is) ?expired|lifetime validation failed`)
	saysTokenExpired = regexp.MustCompile(`(?i)token[\w ]{0,20}expired|expired[\w ]{0,20}token|lifetime validation failed`)
)

var errUnexplained = tokensource.MaybeRefused(errors.New("the server refused the request, perhaps for its token"))

// refusalIn returns what resp says about the token that it answers: an error
// marked Refused or MaybeRefused, or nil. The body stays readable from its start,
// and is not quoted, since servers echo tokens.
func refusalIn(resp *http.Response) error {
	status := resp.StatusCode
	redirected := resp.Request != nil && resp.Request.Response != nil // so the request itself was accepted
	if redirected || tokenCodes[status] == nil {
		return nil
	}
	var body []byte
	text := strings.Join(resp.Header.Values("WWW-Authenticate"), "\n")
	if !showsExpiry(status, text) {
		body = peek(resp)
		text += "\n" + string(body)
	}
	switch {
	case showsExpiry(status, text):
		return tokensource.Refused(fmt.Errorf("%d %s: the token has expired", status, http.StatusText(status)))
	case status == http.StatusUnauthorized,
		saysTokenExpired.MatchString(text),
		len(body) == 0 && resp.Header.Get("X-Ms-Error-Code") == "AuthenticationFailed", // Storage gives a HEAD no reason
		resp.Header.Get("X-Ms-Substatus") == "5300":                                    // Cosmos DB did not accept the token
		return errUnexplained
	default:
		return nil
	}
}

func showsExpiry(status int, text string) bool {
	return status == http.StatusUnauthorized && expiryCodes.MatchString(text) ||
		tokenCodes[status].MatchString(text) && saysExpired.MatchString(text)
}
