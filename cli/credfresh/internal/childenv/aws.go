package childenv

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/credfresh/credfresh/cli/credfresh/internal/profiles"
)

// The variables that lead to the endpoint.
const (
	AWSEndpointVariable = "AWS_CONTAINER_CREDENTIALS_FULL_URI"
	AWSSecretVariable   = "AWS_CONTAINER_AUTHORIZATION_TOKEN"
)

// awsLogins are the variables that hold keys, or that an AWS SDK would prefer
// to the endpoint.
var awsLogins = []string{
	"AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY",
	"AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN",
	"AWS_CREDENTIAL_EXPIRATION", "AWS_SESSION_EXPIRATION", "AWSUME_EXPIRATION",
	"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME",
	"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
	"AWS_DEFAULT_PROFILE", "AWS_CREDENTIAL_FILE",
}

// AWSFiles returns the paths of the shared config and credentials files.
func (e Env) AWSFiles() (config, credentials string) {
	home, _ := os.UserHomeDir() // with none, the files are simply not found
	path := func(variable, name string) string {
		path := cmp.Or(e.Get(variable), "~/.aws/"+name)
		if rest, ok := strings.CutPrefix(path, "~/"); ok { // as the aws CLI reads it
			return filepath.Join(home, rest)
		}
		return path
	}
	return path("AWS_CONFIG_FILE", "config"), path("AWS_SHARED_CREDENTIALS_FILE", "credentials")
}

// AWSProfile returns the profile in use, given the one that was asked for, if any.
func (e Env) AWSProfile(asked string) string {
	return cmp.Or(asked, e.Get("AWS_PROFILE", "AWS_DEFAULT_PROFILE"), "default")
}

// AWSProfiles reads the shared files.
func (e Env) AWSProfiles() (*profiles.Files, error) { return profiles.Read(e.AWSFiles()) }

// UseAWS points the AWS SDKs at url, to which they send secret, and at copies of
// the two files, in which profile is the default unless it is empty.
func (e *Env) UseAWS(url, secret, config, credentials, profile string) {
	e.Unset(awsLogins...)
	e.Set("AWS_CONFIG_FILE", config)
	e.Set("AWS_SHARED_CREDENTIALS_FILE", credentials)
	if e.Unset("AWS_PROFILE"); profile != "" {
		e.Set("AWS_PROFILE", profile)
	}
	e.Set(AWSEndpointVariable, url)
	e.Set(AWSSecretVariable, secret)
	e.Set("AWS_EC2_METADATA_DISABLED", "true") // Java's chain would go on from a refusal to the instance's role
	e.BypassProxy()
}

// AWSTokenFiles returns the web identity token files that any profile names.
func (e Env) AWSTokenFiles() (paths []string) {
	files, err := e.AWSProfiles()
	if err != nil {
		return nil // a fetch that needs the files reports it
	}
	for _, name := range files.Names() {
		if path := files.Profile(name).Get("web_identity_token_file"); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}
