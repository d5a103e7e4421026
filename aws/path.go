package aws

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
)

// An origin is the step of the SDK's chain at which keys first appear.
type origin string

const (
	fromEnvironment origin = "keys in the environment"
	fromFile        origin = "keys in a file"
	fromWebIdentity origin = "a web identity token"
	fromSSO         origin = "an SSO login"
	fromLogin       origin = "a console login"
	fromProcess     origin = "a credential_process"
	fromContainer   origin = "the container endpoint"
	fromInstance    origin = "instance metadata"
)

// A credentialPath is the way that the SDK's chain takes to its keys. The SDK does not
// say, so findPath follows the same order of precedence.
type credentialPath struct {
	origin  origin
	detail  string               // what tells two such origins apart
	private string               // the same, where it may hold a secret
	profile *config.SharedConfig // the one that names the origin; nil if the environment does
	roles   []string             // the ARNs that are then assumed, in order
}

// sourcesOf returns what the SDK read to make cfg.
func sourcesOf(cfg awssdk.Config) (env config.EnvConfig, profile config.SharedConfig) {
	for _, source := range cfg.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			env = source
		case config.SharedConfig:
			profile = source
		}
	}
	return env, profile
}

// findPath returns the path for a profile. If named is set, the profile was
// asked for by name and outranks the environment.
func findPath(env config.EnvConfig, profile *config.SharedConfig, named bool) credentialPath {
	switch {
	case !named && env.Credentials.HasKeys():
		return credentialPath{origin: fromEnvironment}
	case !named && env.WebIdentityTokenFilePath != "":
		return credentialPath{origin: fromWebIdentity, detail: env.WebIdentityTokenFilePath, roles: []string{env.RoleARN}}
	}

	r := credentialPath{profile: profile}
	container := cmp.Or(env.ContainerCredentialsRelativePath, env.ContainerCredentialsEndpoint)
	switch {
	case profile.Source != nil:
		r = findPath(env, profile.Source, true)
	case profile.Credentials.HasKeys():
		r.origin, r.detail = fromFile, "profile "+profile.Profile
	case profile.CredentialSource == "Environment":
		r.origin = fromEnvironment
	case profile.CredentialSource == "Ec2InstanceMetadata":
		r.origin = fromInstance
	case profile.CredentialSource == "EcsContainer":
		r.origin, r.private = fromContainer, container
	case profile.WebIdentityTokenFile != "":
		r.origin, r.detail = fromWebIdentity, profile.WebIdentityTokenFile
	case cmp.Or(profile.SSOSessionName, profile.SSOStartURL, profile.SSOAccountID, profile.SSORoleName, profile.SSORegion) != "":
		r.origin, r.detail = fromSSO, profile.SSORoleName+" in "+profile.SSOAccountID
	case profile.LoginSession != "":
		r.origin, r.detail = fromLogin, profile.LoginSession
	case profile.CredentialProcess != "":
		r.origin, r.detail = fromProcess, "profile "+profile.Profile
		r.private = profile.CredentialProcess
	case container != "":
		r.origin, r.private = fromContainer, container
	default:
		r.origin = fromInstance
	}
	if profile.RoleARN != "" {
		r.roles = append(r.roles, profile.RoleARN)
	}
	return r
}

// same reports whether the two paths lead to one identity.
func (r credentialPath) same(other credentialPath) bool {
	return r.String() == other.String() && r.private == other.private
}

func (r credentialPath) String() string {
	first := string(r.origin)
	if r.detail != "" {
		first += " (" + r.detail + ")"
	}
	return strings.Join(slices.Concat([]string{first}, r.roles), ", then ")
}

// fellThrough reports whether the path is the chain's last resort, which it
// takes when no profile names an origin.
func (r credentialPath) fellThrough() bool {
	return (r.origin == fromInstance || r.origin == fromContainer) && r.profile.CredentialSource == ""
}

// hint says what a person should do when the origin has no more keys.
func (r credentialPath) hint() string {
	switch r.origin {
	case fromFile:
		hint := fmt.Sprintf("renew the keys of profile %q in %s", r.profile.Profile, fileOf(r.profile))
		if hidden := hiddenByKeys(r.profile); hidden != "" {
			hint += ", or remove them and start again: they hide the profile's " + hidden
		}
		return hint
	case fromWebIdentity:
		return "have a new token written to " + r.detail
	case fromSSO:
		return `run "aws sso login --profile ` + shellWord(r.profile.Profile) + `"`
	case fromLogin:
		return `run "aws login --profile ` + shellWord(r.profile.Profile) + `"`
	case fromProcess:
		return fmt.Sprintf("log in again with the tool behind the credential_process of profile %q", r.profile.Profile)
	case fromContainer:
		return "check the container's role and authorization token, or the login behind its credentials endpoint"
	case fromInstance:
		return "check the role in this instance's profile"
	}
	return environmentHint
}

// hiddenByKeys names the setting that would renew a profile's keys if it had none.
func hiddenByKeys(profile *config.SharedConfig) string {
	switch {
	case profile.SSOAccountID != "":
		return "SSO login"
	case profile.CredentialProcess != "":
		return "credential_process"
	}
	return ""
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord makes s safe to paste into a POSIX shell.
func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
