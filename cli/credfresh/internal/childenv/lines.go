package childenv

import (
	"fmt"
	"slices"
	"strings"
)

// obeyedWhenBlank are the variables that botocore, and so the aws CLI, takes at
// their word even if they are empty.
var obeyedWhenBlank = []string{
	"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_CREDENTIAL_FILE",
	"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
}

// Lines returns the NAME=value lines that turn the environment original into e.
// A line cannot unset a variable, so it blanks one instead, and fails where a
// blank would not do.
func (e Env) Lines(original Env) (string, error) {
	// What was set has moved to the end. It gets a line even if its value is the
	// same, since the readers of the lines may not have had the variable.
	changed := e
	for _, entry := range original {
		if len(changed) > 0 && changed[0] == entry {
			changed = changed[1:]
		}
	}
	changed = slices.Clone(changed)

	for _, entry := range original {
		name, _, _ := strings.Cut(entry, "=")
		switch {
		case slices.ContainsFunc(e, func(kept string) bool { return isNamed(kept, name) }):
		case name == "AWS_DEFAULT_PROFILE" && e.Get("AWS_PROFILE") != "":
			changed.Set(name, e.Get("AWS_PROFILE"))
		case slices.Contains(obeyedWhenBlank, name):
			return "", fmt.Errorf("%s would keep programs from the endpoint, and a line cannot unset it; unset it for the whole job, or use exec", name)
		default:
			changed.Set(name, "")
		}
	}

	var lines strings.Builder
	for _, entry := range changed {
		if strings.ContainsAny(entry, "\r\n") {
			name, _, _ := strings.Cut(entry, "=")
			return "", fmt.Errorf("the value of %s has a line break, so it cannot be written as one line", name)
		}
		lines.WriteString(entry + "\n")
	}
	return lines.String(), nil
}
