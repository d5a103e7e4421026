package azure

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/credfresh/credfresh/tokensource"
)

// This file reads values and files as people type and save them. Its errors
// never quote a value, which could be a secret.

const largestFile = 1 << 20

// tidy drops the space around a value, and the quotes that some env files keep.
func tidy(value string) string {
	value = strings.TrimSpace(value)
	if n := len(value); n >= 2 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'') {
		return strings.TrimSpace(value[1 : n-1])
	}
	return value
}

// splitList splits at semicolons, as Terraform and azidentity do, and at
// commas and spaces.
func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(";, \t\r\n\"'", r) })
}

func fromBase64(text string) ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
}

func parseURL(value string, v variable) (*url.URL, error) {
	u, err := url.Parse(value)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, fmt.Errorf("%v is not an http or https URL", v)
	}
	return u, nil
}

// readFile reads a regular file. A pipe could block, and could not be read
// again for the next token.
func readFile(path string) ([]byte, error) {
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
	data, err := io.ReadAll(io.LimitReader(file, largestFile+1))
	if len(data) > largestFile {
		return nil, fmt.Errorf("%s is larger than 1 MiB", path)
	}
	return data, err
}

// decodeText honours a byte order mark, as Windows tools write.
func decodeText(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // bad bytes are replaced, not refused
	return string(text)
}

var errEmptyFile = errors.New("is empty")

// markFileError marks an error of readValue's as a Source must. A file is empty
// for a moment whenever it is rewritten in place.
func markFileError(err error) error {
	if errors.Is(err, errEmptyFile) {
		return err
	}
	return tokensource.Permanent(err)
}

// readValue reads a file that holds one value, such as a secret.
func readValue(path string) (string, error) {
	data, err := readFile(path)
	if err != nil {
		return "", err
	}
	switch value := tidy(decodeText(data)); {
	case value == "":
		return "", fmt.Errorf("%s %w", path, errEmptyFile)
	case strings.ContainsAny(value, "\r\n\x00"):
		return "", fmt.Errorf("%s must hold one line of text", path)
	default:
		return value, nil
	}
}
