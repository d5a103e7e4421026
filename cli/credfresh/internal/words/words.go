// Package words splits a command line as a POSIX shell would, without running one.
package words

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/credfresh/credfresh/internal/pattern"
)

// MaxLen is the longest line that Split takes, in bytes.
const MaxLen = 64 << 10

var assignment = pattern.Lazy(`^[A-Za-z_]\w*=`)

// Split returns the words of line, honouring quotes and backslashes. On
// Windows a backslash separates folders, and is ordinary text.
//
// What a shell would expand or act on is an error, since passing it on as text
// would run something other than what was meant. No error quotes the line.
func Split(line string) ([]string, error) {
	if len(line) > MaxLen {
		return nil, fmt.Errorf("it is longer than %d KiB", MaxLen>>10)
	}
	var (
		words []string
		word  []byte // nil between words, and empty after ''
		quote byte   // the open quote, if any
	)
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case quote == '\'':
			word = append(word, c)
		case c == '\\' && runtime.GOOS != "windows":
			if i++; i == len(line) {
				return nil, errors.New("it ends in a backslash")
			}
			if strings.HasPrefix(line[i:], "\r\n") {
				i++
			}
			word = appendEscaped(word, line[i], quote)
		case needsShell(c, quote, word == nil):
			return nil, fmt.Errorf("the %c at position %d needs a shell: put it in single quotes, or use sh -c", c, i+1)
		case quote != 0:
			word = append(word, c)
		case c == '\'' || c == '"':
			if quote = c; word == nil {
				word = []byte{}
			}
		case strings.IndexByte(" \t\r\n", c) < 0:
			word = append(word, c)
		case word != nil:
			words, word = append(words, string(word)), nil
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("a %c is never closed", quote)
	}
	if word != nil {
		words = append(words, string(word))
	}
	if len(words) == 0 || words[0] == "" {
		return nil, errors.New("it names no program")
	}
	if assignment().MatchString(words[0]) {
		return nil, errors.New("it sets a variable, which needs a shell: begin with env")
	}
	return words, nil
}

// appendEscaped adds the character that followed a backslash.
func appendEscaped(word []byte, c, quote byte) []byte {
	switch {
	case c == '\n':
		return word
	case quote == '"' && strings.IndexByte("$`\"\\", c) < 0:
		return append(word, '\\', c)
	default:
		return append(word, c)
	}
}

func needsShell(c, quote byte, startsWord bool) bool {
	special := "$`"
	if quote == 0 {
		special += "|&;<>()"
		if startsWord {
			special += "~#"
		}
	}
	return strings.IndexByte(special, c) >= 0
}

// Quote returns s as one word of a POSIX shell.
func Quote(s string) string {
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
