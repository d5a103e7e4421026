package profiles

import (
	"maps"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/internal/pattern"
)

// settings holds a section's by their keys in lower case.
type settings map[string]setting

// A setting keeps its value as it was written, so that each tool reads a copy
// as it would the original.
type setting struct {
	value  string
	nested []string // the indented lines below it, as under s3
}

var (
	keyForm = pattern.Lazy(`^\w[\w.-]*$`)

	// loginKey matches the keys that choose a login.
	loginKey = pattern.Lazy(`^(sso_.*|aws_access_key_id|credential_process|credential_source|source_profile|` +
		`role_arn|role_session_name|external_id|mfa_serial|duration_seconds|login_session|web_identity_token_file)$`)
	secretWord = pattern.Lazy(`secret|password|token|^aws_access_key_id$`)
)

// isSecret is true of keys, and of whatever secrets a login tool may have saved beside them.
// secrets_manager is the name of a service, with its endpoint below it.
func isSecret(key string) bool {
	return secretWord().MatchString(key) && key != "secrets_manager" && !strings.HasSuffix(key, "_file") && !strings.HasSuffix(key, "_url")
}

// read adds the settings in the body of a section.
func (s settings) read(body string) {
	var (
		last  string // the key that takes indented lines
		depth int    // its own indentation
	)
	for raw := range strings.Lines(body) {
		line := strings.TrimSpace(raw)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		var key, value string
		if cut := strings.IndexAny(line, "=:"); cut > 0 {
			key, value = strings.ToLower(strings.TrimSpace(line[:cut])), strings.TrimSpace(line[cut+1:])
		}
		indent := len(raw) - len(strings.TrimLeft(raw, " \t"))
		switch parent, isSetting := s[last], keyForm().MatchString(key); {
		case last != "" && indent > depth && (parent.value == "" || !isSetting) && !loginKey().MatchString(key):
			if !isSecret(key) {
				parent.nested = append(parent.nested, line)
				s[last] = parent
			}
		case isSetting:
			s[key], last, depth = setting{value: value}, key, indent
		}
	}
}

// split returns copies of the settings that choose a login and of the others,
// both without secrets.
func (s settings) split() (login, others settings) {
	login, others = settings{}, settings{}
	for key, value := range s {
		switch {
		case isSecret(key):
		case loginKey().MatchString(key):
			login[key] = value
		default:
			others[key] = value
		}
	}
	return login, others
}

func (s settings) String() string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(s)) {
		text.WriteString(key + " = " + s[key].value + "\n")
		for _, line := range s[key].nested {
			text.WriteString("  " + line + "\n")
		}
	}
	return text.String()
}
