package cli

import (
	"encoding/json"
	"strings"

	"github.com/credfresh/credfresh/internal/redact"
)

// maxQuote is how many bytes of a command's words an error repeats.
const maxQuote = 500

// maskStderr makes stderr fit to quote.
func maskStderr(stderr, stdout string, envAndArgs []string) string {
	said := lines(stderr)
	for i, line := range said {
		said[i] = azdMessage(line)
	}
	return redact.Stderr(strings.Join(said, "\n"), stdout, envAndArgs)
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
	return redact.Line(plainText([]byte(entry.Error + " " + entry.Message + " " + entry.Data.Message)))
}
