package childenv

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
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
	return cmp.Or(e.Get("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config")),
		cmp.Or(e.Get("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(home, ".aws", "credentials"))
}

// AWSProfile returns the profile in use, given the one that was asked for, if any.
func (e Env) AWSProfile(asked string) string {
	return cmp.Or(asked, e.Get("AWS_PROFILE", "AWS_DEFAULT_PROFILE"), "default")
}

// UseAWS points the AWS SDKs at url, to which they send secret.
//
// They look there only if the profile has no login of its own. So UseAWS
// writes a copy of the config file in dir, less its secrets, adds a profile
// with the settings of the one in use but not its login, and selects that. The
// credentials file is neither copied nor hidden.
func (e *Env) UseAWS(url, secret, profile, dir string) error {
	configPath, credentialsPath := e.AWSFiles()
	config, err := readSharedFile(configPath)
	if err != nil {
		return err
	}
	credentials, err := readSharedFile(credentialsPath)
	if err != nil {
		return err
	}

	profile = e.AWSProfile(profile)
	kept := settings{}
	if profile == "default" {
		kept.read(config, "default")
	}
	kept.read(config, "profile "+profile)
	kept.read(credentials, profile)

	name := "credfresh-" + strings.ToLower(rand.Text()[:8])
	path := filepath.Join(dir, "aws-config")
	if err := os.WriteFile(path, fmt.Appendf(nil, "%s\n[profile %s]\n%s", withoutSecrets(config), name, kept), 0o600); err != nil {
		return err
	}
	e.unset(awsLogins...)
	e.set("AWS_CONFIG_FILE", path)
	e.set("AWS_PROFILE", name)
	e.set("AWS_CONTAINER_CREDENTIALS_FULL_URI", url)
	e.set("AWS_CONTAINER_AUTHORIZATION_TOKEN", secret)
	e.bypassProxy()
	return nil
}

var tokenFileLine = regexp.MustCompile(`(?im)^[ \t]*web_identity_token_file[ \t]*[=:][ \t"']*(.*?)[ \t"']*(?:[ \t][#;].*|\r)?$`)

// AWSTokenFiles returns the web identity token files that any profile names.
func (e Env) AWSTokenFiles() (paths []string) {
	config, credentials := e.AWSFiles()
	for _, path := range []string{config, credentials} {
		text, _ := readSharedFile(path) // the fetch reports a file that cannot be read
		for _, match := range tokenFileLine.FindAllStringSubmatch(text, -1) {
			paths = append(paths, match[1])
		}
	}
	return paths
}
