package childenv

import (
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// maxSharedFile is the size of the largest AWS shared file that is read.
const maxSharedFile = 16 << 20

// readSharedFile returns the text of an AWS shared file. One that cannot be
// opened is empty, as it is to the SDKs.
func readSharedFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", nil //nolint:nilerr // see above
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSharedFile+1))
	if len(text) > maxSharedFile {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxSharedFile>>20)
	}
	return strings.TrimPrefix(string(text), "\uFEFF"), err
}

// secretLine matches a secret key or session token, in use or commented out.
var secretLine = regexp.MustCompile(`(?im)^([ \t#;]*aws_(?:secret_access_key|session_token|security_token)[ \t]*[=:])[^\r\n]*`)

// withoutSecrets returns a shared file with its secrets overwritten. If the
// lines were removed, a profile would silently get the endpoint's identity.
func withoutSecrets(text string) string {
	return secretLine.ReplaceAllString(text, "$1 left-out-by-credfresh")
}

// settings holds the lines of a profile by key, less those about its login.
// A key with no value of its own, such as s3, has indented lines below it.
type settings map[string][]string

// read adds the settings in the named section of an AWS shared file.
func (s settings) read(text, section string) {
	var (
		inside bool
		parent string // the key that takes indented lines
		depth  int    // its own indentation
	)
	for raw := range strings.Lines(text) {
		line := strings.TrimSpace(raw)
		if header, ok := strings.CutPrefix(line, "["); ok {
			inside, parent = sectionName(header) == section, ""
			continue
		}
		cut := strings.IndexAny(line, "=:")
		if !inside || cut <= 0 || line[0] == '#' || line[0] == ';' {
			continue
		}
		key, value := strings.ToLower(strings.TrimSpace(line[:cut])), strings.TrimSpace(line[cut+1:])
		switch indent := len(raw) - len(strings.TrimLeft(raw, " \t")); {
		case loginKey.MatchString(key):
		case parent != "" && indent > depth:
			s[parent] = append(s[parent], "  "+key+" = "+value)
		default:
			s[key], parent, depth = []string{key + " = " + value}, "", indent
			if value == "" {
				parent = key
			}
		}
	}
}

var unquoted = strings.NewReplacer(`"`, "", "'", "")

// sectionName tidies what follows the opening bracket of a section's header.
func sectionName(header string) string {
	header, _, _ = strings.Cut(header, "]")
	return strings.Join(strings.Fields(unquoted.Replace(header)), " ")
}

// loginKey matches the keys that choose a login, and whatever secrets a login
// tool may have saved beside them.
var loginKey = regexp.MustCompile(`secret|password|token|^(sso_.*|aws_access_key_id|credential_process|credential_source|` +
	`source_profile|role_arn|role_session_name|external_id|mfa_serial|duration_seconds|login_session)$`)

func (s settings) String() string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(s)) {
		text.WriteString(strings.Join(s[key], "\n") + "\n")
	}
	return text.String()
}
