package tokensource

import (
	"errors"
	"net/http"
	"regexp"
	"slices"

	"github.com/credfresh/credfresh/internal/peek"
)

// saysExpired matches a 401 that blames the token's age. The last two forms
// are those of Microsoft's token validator, which many APIs pass on.
var saysExpired = regexp.MustCompile(`(?i)expired|lifetime validation failed|IDX10223`)

// Neither error quotes the response, since servers echo tokens.
var (
	errExpired401 = errors.New("401 Unauthorized: the token has expired")
	errOther401   = errors.New("401 Unauthorized")
)

// refusalIn returns the refusal that resp amounts to, if any, and leaves its
// body readable from the start.
func refusalIn(resp *http.Response) error {
	if resp.StatusCode != http.StatusUnauthorized {
		return nil
	}
	if saysExpired.Match(peek.Body(resp)) || slices.ContainsFunc(resp.Header.Values("WWW-Authenticate"), saysExpired.MatchString) {
		return Refused(errExpired401)
	}
	return &refusalError{mark: mark{errOther401}}
}
