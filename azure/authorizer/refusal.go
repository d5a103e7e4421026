package authorizer

import (
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/credfresh/credfresh/tokensource"
)

// A 401 is about the login, so any word of expiry counts. A 403 must name the token.
var (
	saysExpired      = regexp.MustCompile(`(?i)expired|lifetime validation failed|IDX10223`)
	saysTokenExpired = regexp.MustCompile(`(?i)token[\w ]{0,20}expired|expired[\w ]{0,20}token|lifetime validation failed`)
)

// Neither error quotes the response, since servers echo tokens.
var (
	errExpired     = tokensource.Refused(errors.New("401 Unauthorized: the token has expired"))
	errUnexplained = tokensource.MaybeRefused(errors.New("the server refused the request, perhaps for its token"))
)

// refusalIn returns what resp says about the token that it answers: an error
// marked Refused or MaybeRefused, or nil.
func refusalIn(resp *http.Response) error {
	unauthorized := resp.StatusCode == http.StatusUnauthorized
	redirected := resp.Request != nil && resp.Request.Response != nil // so the request itself was accepted
	if redirected || !unauthorized && resp.StatusCode != http.StatusForbidden {
		return nil
	}
	body, _ := buffer(&resp.Body) // a part of it will do
	text := strings.Join(resp.Header.Values("WWW-Authenticate"), "\n") + "\n" + string(body)
	switch {
	case unauthorized && saysExpired.MatchString(text):
		return errExpired
	case unauthorized, saysTokenExpired.MatchString(text):
		return errUnexplained
	default:
		return nil
	}
}
