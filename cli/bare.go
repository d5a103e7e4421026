package cli

import (
	"regexp"
	"strings"
)

// distinctive is the length from which a token can be told from the notices
// around it.
const distinctive = 20

var (
	// RFC 6750's alphabet, and the separators that some issuers add to it.
	tokenShape = regexp.MustCompile(`^[\w.~+/:|!*$@%-]*[\w~+/*$-]\.*=*$`)

	// What has that shape and is a word, a status, a rule or an address.
	notToken = regexp.MustCompile(`(?i)^(?:[a-z]{1,15}\.*|\d{1,7}|n/a|AADSTS\d+|[^a-z\d]+)$|://`)

	complaint = regexp.MustCompile(`(?i)error|invalid|expired|denied|unauthori|unauthent|unavailable|required|failed|failure|forbidden|logged|not.?found`)
	errorLine = regexp.MustCompile(`(?i)^\W*(?:error|fatal|panic|traceback)\b|^-----BEGIN|^<|^\W*(?:\w+ ){0,2}(?:failed|denied)\b`)

	// What a notice puts on a line of its own: a path or a request's ID.
	reference = regexp.MustCompile(`(?i)^(?:[~.]*/[\w./-]*/[\w.-]*|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$`)
)

// bareToken returns the token that stands on a line of its own in stdout,
// perhaps in quotes or after "Bearer".
func bareToken(stdout string) (string, error) {
	printed := lines(stdout)
	if len(printed) == 0 {
		return "", errNothing
	}
	var found string
	for _, line := range printed {
		if errorLine.MatchString(line) {
			return "", errComplaint
		}
		word := strings.TrimPrefix(unquote(line), "Bearer ")
		switch {
		case !tokenShape.MatchString(word), notToken.MatchString(word):
		case len(word) < 64 && complaint.MatchString(word):
		case len(printed) > 1 && (len(word) < distinctive || reference.MatchString(word)):
		case found != "" && found != word:
			return "", errSeveral
		default:
			found = word
		}
	}
	if found == "" {
		return "", errProse
	}
	return found, nil
}

func unquote(s string) string {
	if len(s) >= 2 && s[0] == s[len(s)-1] && (s[0] == '"' || s[0] == '\'') {
		return s[1 : len(s)-1]
	}
	return s
}
