package cli

import (
	"strings"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/pattern"
)

// distinctive is the length from which a token can be told from the notices
// around it.
const distinctive = 20

var (
	// What a header can carry, less a prompt, which ends in a colon.
	loneShape = pattern.Lazy(`^[!-~]*[!-9;-~]$`)
	// Among notices: RFC 6750's alphabet, and the separators that some issuers add to it.
	tokenShape = pattern.Lazy(`^[\w.~+/:|!*$@%-]*[\w~+/*$-]\.*=*$`)

	scheme    = pattern.Lazy(`(?i)^Bearer +`)
	shortWord = pattern.Lazy(`(?i)^(?:[a-z]{1,15}[.!?]*|\d{1,7}%?)$`)
	// An error's number, a rule, an assignment, or the "{}" that stands for an object.
	notToken = pattern.Lazy(`(?i)^(?:AADSTS\d+|[^a-z\d]+|\w*(?:token|secret|key|password)=[^=&;][^&;]*)$|\{\}`)
	// What a script prints for a value that it lacks or hides.
	placeholder = pattern.Lazy(`^(?:\$?[\[({].*[\])}]|\$[A-Z_]+|%\w+%|(?:System|Microsoft)\.[A-Z][A-Za-z.]+(?:\[\])?|` +
		`(?i:n/a|x+|(?:your|insert|replace|change)[_-][a-z_-]+))$`)
	// A URL is a credential only if it is signed, and is otherwise a page to visit.
	signedURL = pattern.Lazy(`(?i)[?&][\w-]*sig(?:nature)?=`)

	complaint = pattern.Lazy(`(?i)error|invalid|expired|denied|unauthori|unauthent|unavailable|required|failed|failure|forbidden|logged|not.?found`)
	errorLine = pattern.Lazy(`(?i)^\W*(?:error|fatal|panic|traceback)\b|^-----BEGIN|^<|^\W*(?:\w+ ){0,2}(?:failed|denied)\b`)

	// What a notice puts on a line of its own: a path or a request's ID.
	reference = pattern.Lazy(`(?i)^(?:[~.]*/[\w./-]*/[\w.-]*|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})$`)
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
		if errorLine().MatchString(line) {
			return "", errComplaint
		}
		word := scheme().ReplaceAllString(input.Trim(line), "")
		switch lone := len(printed) == 1; {
		case lone && shortWord().MatchString(word):
			return "", errShortWord
		case lone && placeholder().MatchString(word) && !notToken().MatchString(word):
			return "", errPlaceholder
		case !couldBeToken(word):
		case !lone && !standsOut(word):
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

func couldBeToken(word string) bool {
	switch {
	case !loneShape().MatchString(word), notToken().MatchString(word), placeholder().MatchString(word):
		return false
	case strings.Contains(word, "://"):
		return signedURL().MatchString(word)
	default:
		return len(word) >= 64 || !complaint().MatchString(word)
	}
}

// standsOut reports whether word can be told from the notices around it.
func standsOut(word string) bool {
	return len(word) >= distinctive && (tokenShape().MatchString(word) && !reference().MatchString(word) || signedURL().MatchString(word))
}
