package aws

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/internal/awsfile"
	"github.com/credfresh/credfresh/internal/input"
)

const byteOrderMark = "\uFEFF"

// sharedFiles are the paths of the files that hold profiles. The SDK parses
// them, and passes in silence over any that it cannot. This file reads what
// the SDK does not: why a profile was not found, and the expiry hints in it.
type sharedFiles struct{ credentials, config []string }

func (f sharedFiles) all() []string { return slices.Concat(f.credentials, f.config) }

// describe says what each file holds of a profile, and quotes none of it.
func (f sharedFiles) describe(profile string) string {
	var states []string
	for _, path := range f.all() {
		states = append(states, path+" "+describeFile(path, profile, slices.Contains(f.config, path)))
	}
	return strings.Join(states, "; ")
}

func describeFile(path, profile string, isConfig bool) string {
	text, err := awsfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(path + ".txt"); err == nil {
			return "does not exist, but the same name with .txt does: rename that"
		}
		if strings.Contains(filepath.ToSlash(path), "/~/") {
			return "does not exist: the AWS SDK does not expand ~"
		}
		return "does not exist"
	}
	if err != nil {
		return fmt.Sprintf("cannot be read: %v", errors.Unwrap(err))
	}

	var misread string
	for _, s := range misreadSections(text) {
		if misread == "" && (s.Title == "profile "+profile || isConfig && !canRespell(s) || s.Title == profile) {
			misread = describeMisread(s)
		}
	}
	header, mistaken := profile, "profile "+profile
	if isConfig && profile != "default" {
		header, mistaken = mistaken, header
	}
	switch settings, fault := awsfile.Find(text, header), encodingFault(text); {
	case fault != "":
		return fault
	case misread != "":
		return misread
	case strings.TrimSpace(text) == "":
		return "is empty"
	case settings == nil && awsfile.Find(text, mistaken) != nil && (!isConfig || profile != "default"):
		return fmt.Sprintf("has [%s] where it needs [%s]", mistaken, header)
	case settings == nil:
		return fmt.Sprintf("has no [%s]", header)
	case isConfig && settings["aws_access_key_id"]+settings["aws_secret_access_key"] == "":
		return fmt.Sprintf("has [%s], with no keys", header)
	case settings["aws_access_key_id"] == "" || settings["aws_secret_access_key"] == "":
		return fmt.Sprintf("has [%s] without a full pair of keys", header)
	}
	return fmt.Sprintf("has keys in [%s]", header)
}

// encodingFault names what keeps the SDK from reading a file that looks right in an editor.
func encodingFault(text string) string {
	switch {
	case strings.ContainsRune(text, 0):
		return "is UTF-16, which the AWS SDK cannot read: save it as UTF-8 without a byte order mark"
	case strings.HasPrefix(text, byteOrderMark+"["):
		return "starts with a byte order mark, which hides its first profile from the AWS SDK: save it as UTF-8 without one"
	case strings.Contains(text, "]\r") && !strings.Contains(text, "\n"):
		return "ends its lines with CR alone, which the AWS SDK cannot read: save it with LF or CRLF"
	}
	return ""
}

// keySettings each make a profile the origin of keys.
var keySettings = []string{"aws_access_key_id", "role_arn", "sso_account_id", "login_session", "credential_process"}

// checkHidden fails if a file holds the profile's keys, or the way to them,
// where the SDK cannot see.
func (f sharedFiles) checkHidden(profile string) error {
	roughly := strings.NewReplacer("\x00", "", "\r", "\n")
	for _, path := range f.all() {
		text, _ := awsfile.Read(path) // a file that cannot be read hides nothing by its encoding
		for _, s := range misreadSections(text) {
			settings := s.Settings()
			if (s.Title == "profile "+profile || s.Title == profile) && slices.ContainsFunc(keySettings, func(name string) bool { return settings[name] != "" }) {
				return fmt.Errorf("%s %s", path, describeMisread(s))
			}
		}
		fault := encodingFault(text)
		if fault == "" {
			continue
		}
		seen, meant := profileIn(text, profile), profileIn(roughly.Replace(input.Text([]byte(text))), profile)
		if slices.ContainsFunc(keySettings, func(name string) bool { return meant[name] != "" && seen[name] == "" }) {
			return fmt.Errorf("%s %s", path, fault)
		}
	}
	return nil
}

// profileIn returns a profile's settings from either kind of file.
func profileIn(text, profile string) awsfile.Settings {
	if settings := awsfile.Find(text, "profile "+profile); settings != nil {
		return settings
	}
	return awsfile.Find(text, profile)
}
