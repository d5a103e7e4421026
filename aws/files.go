package aws

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// largestFile leaves room for some tens of thousands of profiles.
const largestFile = 16 << 20

const byteOrderMark = "\uFEFF"

// sharedFiles are the paths of the files that hold profiles. The SDK parses
// them, and passes in silence over any that it cannot. This file reads what
// the SDK does not: why a profile was not found, and the expiry hints in it.
type sharedFiles struct{ credentials, config []string }

func (f sharedFiles) all() []string { return slices.Concat(f.credentials, f.config) }

func (f sharedFiles) checkSizes() error {
	for _, path := range f.all() {
		if info, err := os.Stat(path); err == nil && info.Size() > largestFile {
			return fmt.Errorf("%s is larger than the limit of %d MiB", path, largestFile>>20)
		}
	}
	return nil
}

// describe says what each file holds of a profile, and quotes none of it.
func (f sharedFiles) describe(profile string) string {
	var states []string
	for _, path := range f.all() {
		states = append(states, path+" "+describeFile(path, profile, slices.Contains(f.config, path)))
	}
	return strings.Join(states, "; ")
}

func describeFile(path, profile string, isConfig bool) string {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(path + ".txt"); err == nil {
			return "does not exist, but the same name with .txt does: rename that"
		}
		return "does not exist"
	}
	if err != nil {
		return fmt.Sprintf("cannot be read: %v", errors.Unwrap(err))
	}

	text := string(data)
	header, mistaken := profile, "profile "+profile
	if isConfig && profile != "default" {
		header, mistaken = mistaken, header
	}
	switch settings, fault := section(text, header), encodingFault(text); {
	case fault != "":
		return fault
	case strings.TrimSpace(text) == "":
		return "is empty"
	case settings == nil && section(text, mistaken) != nil && (!isConfig || profile != "default"):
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

// checkEncodings fails if a file holds the profile's keys, or the way to them,
// where the SDK cannot see.
func (f sharedFiles) checkEncodings(profile string) error {
	roughly := strings.NewReplacer("\x00", "", "\xff\xfe", "", "\xfe\xff", "", byteOrderMark, "", "\r", "\n")
	for _, path := range f.all() {
		data, _ := os.ReadFile(path) // a file that cannot be read hides nothing by its encoding
		fault := encodingFault(string(data))
		if fault == "" {
			continue
		}
		seen, meant := profileIn(string(data), profile), profileIn(roughly.Replace(string(data)), profile)
		if slices.ContainsFunc(keySettings, func(name string) bool { return meant[name] != "" && seen[name] == "" }) {
			return fmt.Errorf("%s %s", path, fault)
		}
	}
	return nil
}

// profileIn returns a profile's settings from either kind of file.
func profileIn(text, profile string) map[string]string {
	if settings := section(text, "profile "+profile); settings != nil {
		return settings
	}
	return section(text, profile)
}

// section returns the settings under a header, or nil if there is no such header.
func section(text, header string) map[string]string {
	var settings map[string]string
	inside := false
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if rest, ok := strings.CutPrefix(line, "["); ok {
			name, _, _ := strings.Cut(rest, "]")
			if inside = strings.Join(strings.Fields(name), " ") == header; inside && settings == nil {
				settings = map[string]string{}
			}
		} else if i := strings.IndexAny(line, "=:"); inside && i > 0 {
			value := line[i+1:]
			for _, comment := range []string{" #", " ;", "\t#", "\t;"} {
				value, _, _ = strings.Cut(value, comment)
			}
			settings[strings.ToLower(strings.TrimSpace(line[:i]))] = strings.Trim(strings.TrimSpace(value), `"'`)
		}
	}
	return settings
}
