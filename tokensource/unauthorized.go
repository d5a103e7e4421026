package tokensource

import (
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
)

// saysExpired matches a 401 that blames the token's age. The last two forms
// are those of Microsoft's token validator, which many APIs pass on.
var saysExpired = regexp.MustCompile(`(?i)expired|lifetime validation failed|IDX10223`)

// Neither error quotes the response, since servers echo tokens.
var (
	errExpired401 = Refused(errors.New("401 Unauthorized: the token has expired"))
	errOther401   = MaybeRefused(errors.New("401 Unauthorized"))
)

// refusalOf401 is the default for [Transport.Refusal].
func refusalOf401(resp *http.Response) error {
	if slices.ContainsFunc(resp.Header.Values("WWW-Authenticate"), saysExpired.MatchString) {
		return errExpired401
	}
	if body, _ := io.ReadAll(resp.Body); saysExpired.Match(body) { // a part of the body will do
		return errExpired401
	}
	return errOther401
}
