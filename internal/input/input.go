// Package input reads values and files as people type and save them. Its errors
// never quote a value, which could be a secret.
package input

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFile is the size limit of [ReadFile].
const MaxFile = 1 << 20

// ErrEmpty is the error of a file with no value in it, as any file is for a
// moment when it is rewritten in place.
var ErrEmpty = errors.New("is empty")

// Text returns data as UTF-8. It honours a byte order mark, as Windows tools
// write, and drops it.
func Text(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // bad bytes are replaced, not refused
	return string(text)
}

// Trim drops what an editor, a shell or an env file leaves around a value: a
// byte order mark, space, and one pair of quotes.
func Trim(value string) string {
	value = strings.TrimSpace(Text([]byte(value)))
	if end := len(value) - 1; end > 0 && value[0] == value[end] && (value[0] == '"' || value[0] == '\'') {
		return strings.TrimSpace(value[1:end])
	}
	return value
}

// List splits a value at semicolons, commas and spaces, and drops any quotes.
func List(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(";, \t\r\n\"'", r) })
}

// ReadFile reads a regular file of up to [MaxFile] bytes. A pipe could block, and
// could not be read again for the next token.
func ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFile+1))
	if len(data) > MaxFile {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return data, err
}

// ReadValue reads a file that holds one value, such as a secret.
func ReadValue(path string) (string, error) {
	data, err := ReadFile(path)
	if err != nil {
		return "", err
	}
	switch value := Trim(string(data)); {
	case value == "":
		return "", fmt.Errorf("%s %w", path, ErrEmpty)
	case strings.ContainsAny(value, "\r\n\x00"):
		return "", fmt.Errorf("%s must hold one line of text", path)
	default:
		return value, nil
	}
}
