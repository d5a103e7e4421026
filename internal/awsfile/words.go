package awsfile

import "strings"

// Command returns a value that is a command line, with its quotes and less any
// comment outside them, and the program that it names.
func (s Settings) Command(name string) (line, program string) {
	line = s[name]
	var q quoting
	for i := range len(line) {
		if i > 0 && q == (quoting{}) && isBlank(line[i-1]) && isComment(line[i:]) {
			line = strings.TrimSpace(line[:i])
			break
		}
		q.next(line[i:])
	}
	if words, whole := split(line); whole && len(words) > 0 {
		program = words[0]
	}
	return line, program
}

// split returns the words of text by a POSIX shell's quoting, as the aws CLI
// splits headers and commands. whole is false if a quote is left open.
func split(text string) (words []string, whole bool) {
	var (
		q      quoting
		word   strings.Builder
		inWord bool
	)
	text += " "
	for i := range len(text) {
		if q == (quoting{}) && isBlank(text[i]) {
			if inWord {
				words = append(words, word.String())
			}
			word.Reset()
			inWord = false
			continue
		}
		if inWord = true; q.next(text[i:]) {
			word.WriteByte(text[i])
		}
	}
	return words, !inWord
}

// A quoting is what is open at one place in a line.
type quoting struct {
	quote   byte
	escaped bool
}

// next moves past the first byte of rest, and reports whether that is text.
func (q *quoting) next(rest string) bool {
	switch c := rest[0]; {
	case q.escaped:
		q.escaped = false
		return true
	case c == '\\' && (q.quote == 0 || q.quote == '"' && len(rest) > 1 && (rest[1] == '"' || rest[1] == '\\')):
		q.escaped = true
	case q.quote == 0 && (c == '"' || c == '\''):
		q.quote = c
	case q.quote != 0 && c == q.quote:
		q.quote = 0
	default:
		return true
	}
	return false
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }
