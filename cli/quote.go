package cli

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"unicode"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// maxQuote is how many bytes of a command's words an error repeats.
const maxQuote = 500

var (
	longWord   = regexp.MustCompile(`[\w~+/-]{8,}(?:\.[\w~+/-]+)*`)
	secretName = regexp.MustCompile(`(?i)^[\w-]*(?:secret|token|password|key)$`)
)

// maskEchoes masks each word of text that stands in stdout too and could be a
// secret: one that has a digit or is longer than a field's name.
func maskEchoes(text, stdout string) string {
	if text == "" {
		return ""
	}
	printed := map[string]bool{}
	for _, word := range longWord.FindAllString(stdout, -1) {
		printed[word] = len(word) >= 20 || strings.ContainsAny(word, "0123456789")
	}
	return longWord.ReplaceAllStringFunc(text, func(word string) string {
		if printed[word] && aadstsNumber.FindString(word) != word {
			return redact.Mask
		}
		return word
	})
}

// secretsIn returns the values of the variables and flags whose names say that
// they are secret.
func secretsIn(envAndArgs []string) []string {
	var secrets []string
	for i, entry := range envAndArgs {
		switch name, value, joined := strings.Cut(entry, "="); {
		case !secretName.MatchString(name):
		case joined:
			secrets = append(secrets, value)
		case strings.HasPrefix(name, "-") && i+1 < len(envAndArgs):
			secrets = append(secrets, envAndArgs[i+1])
		}
	}
	return secrets
}

// maskStderr makes stderr fit to quote. A script that traces itself echoes
// both its output and the known secrets that it was given there.
func maskStderr(stderr, stdout string, known []string) string {
	said := lines(stderr)
	for i, line := range said {
		said[i] = azdMessage(line)
	}
	return maskEchoes(redact.Text(strings.Join(said, "\n"), known...), stdout)
}

// azdMessage returns the message in one of azd's JSON lines, and any other
// line as it is.
func azdMessage(line string) string {
	var entry struct {
		Error, Message, Suggestion string
		Data                       struct{ Message string }
	}
	if json.Unmarshal([]byte(line), &entry) != nil || entry.Message+entry.Data.Message == "" {
		return line
	}
	return oneLine(plainText([]byte(entry.Error + " " + entry.Message + " " + entry.Data.Message)))
}

// withoutOutput returns a parser's error or, if that quotes stdout, a masked
// error of the same class that keeps no link to it.
func withoutOutput(err error, stdout string) error {
	mask := func(text string) string { return maskEchoes(redact.Text(text), stdout) }
	if mask(err.Error()) == err.Error() {
		return redact.Error(err)
	}
	if expired, ok := errors.AsType[*tokensource.ExpiredTokenError](err); ok {
		safe := &tokensource.ExpiredTokenError{Expiry: expired.Expiry, Outage: expired.Outage, Hint: mask(expired.Hint)}
		if expired.Err != nil {
			safe.Err = withoutOutput(expired.Err, stdout)
		}
		return safe
	}
	safe := errors.New(firstWords(mask(err.Error())))
	if tokensource.IsFatal(err) {
		return tokensource.Permanent(safe)
	}
	return safe
}

// oneLine joins the words of text, so that it can forge no log line and move
// no cursor.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

func firstWords(text string) string {
	if text = oneLine(text); len(text) > maxQuote {
		text = text[:maxQuote] + "..."
	}
	return strings.ToValidUTF8(text, "")
}

func lastWords(text string) string {
	if text = oneLine(text); len(text) > maxQuote {
		text = "..." + text[len(text)-maxQuote:]
	}
	return strings.ToValidUTF8(text, "")
}
