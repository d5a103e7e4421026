// Package redact makes what other programs wrote fit to stand in an error or
// a log: with no secrets and, where it is quoted, on one short line.
//
// It is a second line of defence. What is known to hold a secret, such as a
// command's standard output or a token reply, is never quoted at all.
package redact

import (
	"net/url"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/internal/pattern"
)

// Mask stands where a secret was.
const Mask = "[redacted]"

// shortestSecret keeps a placeholder such as "a" from masking ordinary words.
const shortestSecret = 8

var (
	// A value that its label gives away, in JSON, a form, a header or XML.
	labelled = pattern.Lazy(`(?i)((?:(?:access|refresh|id|session|security|subject)[_-]?token|secret(?:[_-]?access)?(?:[_-]?key)?|password|assertion|signature|api[_-]?key|\bsig|["'?&]token)(?:=|\\?["']\s*:\s*\\?["'])|<(?:Token-\d+|SessionToken|SecretAccessKey)>)[^\s"'\\&<,;\[]+`)
	// The same after a bare colon, which in prose follows too many labels to take them all.
	header = pattern.Lazy(`(?i)(\b(?:client_secret|password|api[_-]?key|x-[\w-]*token): *)[^\s"'\[]{8,}`)
	// The password in a URL.
	userinfo = pattern.Lazy(`(://[^\s/:@]*:)[^\s/]+@`)
	// A value that follows "Bearer" and is not a word or a challenge's parameter.
	bearer = pattern.Lazy(`(?i)(\bbearer\s+)[a-z._~+/-]*\d[\w.~+/=-]{6,}`)
	// Tokens that announce themselves: JWTs, Google's, GitHub's and Kubernetes-on-AWS.
	prefixed = pattern.Lazy(`\b(?:eyJ|ya29\.|1//0|gh[opsur]_|github_pat_|k8s-aws-v1\.)[\w.+/=-]{8,}`)

	// The claims in az's advice look like a token, but hold no secret, and the login needs them.
	claimsFlag = pattern.Lazy(`--claims-challenge +["']?eyJ[\w+/]+=*(?:[^\w.+/=-]|\.?$|\.\s)`)

	word = pattern.Lazy(`[\w.~+/=-]{20,}`)
	guid = pattern.Lazy(`(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

// Text masks the known secrets in s, as they are or as a URL has them, and whatever
// else looks like one. GUIDs, paths and error codes stay, since they say what went wrong.
func Text(s string, known ...string) string {
	s = maskKnown(s, known)
	var masked strings.Builder
	from := 0
	for _, kept := range claimsFlag().FindAllStringIndex(s, -1) {
		masked.WriteString(maskLikely(s[from:kept[0]]) + s[kept[0]:kept[1]])
		from = kept[1]
	}
	return masked.String() + maskLikely(s[from:])
}

// maskLikely masks what looks like a secret.
func maskLikely(s string) string {
	s = labelled().ReplaceAllString(s, "${1}"+Mask)
	s = header().ReplaceAllString(s, "${1}"+Mask)
	s = userinfo().ReplaceAllString(s, "${1}"+Mask+"@")
	s = bearer().ReplaceAllString(s, "${1}"+Mask)
	s = prefixed().ReplaceAllString(s, Mask)
	return word().ReplaceAllStringFunc(s, func(w string) string {
		if random(guid().ReplaceAllString(w, "")) {
			return Mask
		}
		return w
	})
}

// Contains reports whether s shows secret, as it is or as a URL has it.
func Contains(s, secret string) bool {
	return slices.ContainsFunc(spellings(secret), func(spelling string) bool { return strings.Contains(s, spelling) })
}

func spellings(secret string) []string {
	return []string{secret, url.QueryEscape(secret), url.PathEscape(secret), (&url.URL{Path: secret}).EscapedPath()}
}

func maskKnown(s string, known []string) string {
	var secrets []string
	for _, secret := range known {
		if len(secret) >= shortestSecret {
			secrets = append(secrets, spellings(secret)...)
		}
	}
	// The longest go first, or one that holds another would be left in part.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		s = strings.ReplaceAll(s, secret, Mask)
	}
	return s
}

// random reports whether w reads like random bytes in base64 or hex. About
// four in ten of their characters break the run of letters or digits before
// them, against about one in ten in names and paths.
func random(w string) bool {
	breaks := 0
	for i := 1; i < len(w); i++ {
		a, b := w[i-1], w[i]
		if lower(a) && upper(b) || digit(a) && letter(b) || letter(a) && digit(b) {
			breaks++
		}
	}
	return breaks >= 6 && breaks*9 >= len(w)*2
}

func lower(c byte) bool  { return 'a' <= c && c <= 'z' }
func upper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func digit(c byte) bool  { return '0' <= c && c <= '9' }
func letter(c byte) bool { return lower(c) || upper(c) }

// URL returns address with any password and query masked.
func URL(address string) string {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return Mask
	}
	if u.RawQuery != "" {
		u.RawQuery = Mask
	}
	return u.Redacted()
}
