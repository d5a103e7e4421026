// Package adc finds and reads the files of Google's Application Default
// Credentials. Its errors name a file and never quote it.
package adc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/redact"
)

// Variable names the file that outranks all others.
const Variable = "GOOGLE_APPLICATION_CREDENTIALS"

// Find reads the file that [Variable] names, or else gcloud's. If there is
// neither, it returns nil and no error.
func Find() (*File, error) {
	if path := os.Getenv(Variable); input.Trim(path) != "" {
		file, err := Read(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", Variable, err)
		}
		return file, nil
	}
	for _, dir := range []string{input.Trim(os.Getenv("CLOUDSDK_CONFIG")), GcloudDir()} {
		path := filepath.Join(dir, "application_default_credentials.json")
		// Docker leaves a folder where it was asked to mount a missing file.
		if info, err := os.Stat(path); dir != "" && err == nil && !info.IsDir() {
			return Read(path)
		}
	}
	return nil, nil
}

// GcloudDir returns gcloud's default folder, or "" if the user has no home.
func GcloudDir() string {
	parent, dir := os.Getenv("HOME"), ".config/gcloud"
	if runtime.GOOS == "windows" {
		parent, dir = os.Getenv("APPDATA"), "gcloud"
	} else if parent == "" {
		if me, err := user.Current(); err == nil {
			parent = me.HomeDir
		}
	}
	if parent == "" {
		return ""
	}
	return filepath.Join(parent, dir)
}

// Read reads the credentials file at path.
func Read(path string) (*File, error) {
	const longestName = 255
	if path = input.Trim(path); strings.HasPrefix(path, "{") || len(filepath.Base(path)) > longestName {
		return nil, errors.New("want the path of a credentials file, and not its content")
	}
	path, err := filepath.Abs(path) // so that it can be read again from another folder
	if err != nil {
		return nil, err
	}
	data, err := readStart(path)
	if err != nil {
		return nil, redact.Error(fmt.Errorf("cannot read the credentials file: %w", err))
	}
	file, err := Parse(data, path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		file.Path = path
	}
	return file, nil
}

// readStart reads enough of a file to tell whether it is over the limit.
func readStart(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxSize+1))
}
