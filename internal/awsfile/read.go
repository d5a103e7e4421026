// Package awsfile reads the AWS shared config and credentials files as the aws
// CLI does, and knows where the Go SDK reads them otherwise.
package awsfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
)

const (
	// largestFile leaves room for some tens of thousands of profiles.
	largestFile = 16 << 20

	// maxContinued bounds the values that run over several lines, which cost
	// the SDK's parser the square of their length.
	maxContinued = 64 << 10
)

// A RefusedError is about a file that must not be given to an SDK, which would
// hang on it, drain it or run out of memory.
type RefusedError struct{ Path, Reason string }

func (e *RefusedError) Error() string { return e.Path + " " + e.Reason }

// Read returns the text of a file. It never opens a pipe or a device: the null
// device is empty, and any other is a [*RefusedError], as is a file past a
// limit. The SDKs take a file that gives any other error to be empty.
func Read(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case info.Mode()&fs.ModeNamedPipe != 0:
		return "", &RefusedError{path, "is a pipe, which cannot be read again for a renewal: use an ordinary file or, for keys, credential_process"}
	case !info.Mode().IsRegular() && !info.IsDir():
		if null, err := os.Stat(os.DevNull); err == nil && os.SameFile(info, null) {
			return "", nil
		}
		return "", &RefusedError{path, "is a device or a socket, not an ordinary file"}
	}

	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, largestFile+1))
	switch text := string(data); {
	case err != nil:
		return "", err
	case len(text) > largestFile:
		return "", &RefusedError{path, fmt.Sprintf("is larger than the limit of %d MiB", largestFile>>20)}
	case continuedBytes(text) > maxContinued:
		return "", &RefusedError{path, fmt.Sprintf("has values continued on indented lines past the limit of %d KiB", maxContinued>>10)}
	default:
		return text, nil
	}
}

// Check returns the first [*RefusedError] that reading the files gives, or nil.
func Check(paths ...string) error {
	for _, path := range paths {
		if _, err := Read(path); errors.As(err, new(*RefusedError)) {
			return err
		}
	}
	return nil
}

// continuedBytes adds up the settings that the SDK would join from several lines.
func continuedBytes(text string) (total int) {
	uncounted := 0 // the setting's first line
	for line := range strings.Lines(text) {
		switch trimmed := strings.TrimSpace(line); {
		case trimmed == "" || isComment(trimmed):
		case strings.ContainsAny(line, "=:"):
			uncounted = max(uncounted, len(line))
		case line[0] == ' ' || line[0] == '\t':
			total, uncounted = total+uncounted+len(line), 0
		}
	}
	return total
}
