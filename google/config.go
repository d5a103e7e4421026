package google

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"

	"github.com/credfresh/credfresh/internal/adc"
	"github.com/credfresh/credfresh/internal/input"
)

const cloudPlatform = "https://www.googleapis.com/auth/cloud-platform"

// Config says which credential to use. The zero value means Application Default
// Credentials: the file that GOOGLE_APPLICATION_CREDENTIALS names, or else the
// one that "gcloud auth application-default login" wrote, or else the metadata
// server.
//
// A Config prints without CredentialsJSON through fmt, log/slog and encoding/json.
type Config struct {
	// Scopes are the access token's. The default is those of an impersonation
	// file, or else cloud-platform. A user's token always has the scopes that
	// the user logged in with.
	Scopes []string

	// CredentialsFile is a file to use instead of the default, and
	// CredentialsJSON the content of one. Either may be up to 1 MiB. A
	// credentials file names addresses to call and may name a program to run,
	// so never take one from somebody you do not trust.
	CredentialsFile string
	CredentialsJSON []byte `json:"-"`

	// Impersonate is the email address of a service account to act as.
	Impersonate string

	// Audience asks for ID tokens with this audience instead of access tokens,
	// as Cloud Run and IAP want. Only a service account has those, so a user or
	// a federated identity must impersonate one.
	Audience string

	// QuotaProject is the project that requests are charged to. The default is
	// GOOGLE_CLOUD_QUOTA_PROJECT or else, without Impersonate, the file's.
	QuotaProject string

	// Transport sends the requests for tokens and those of [Credential.Client].
	// If it is nil, [http.DefaultTransport] does. The metadata server is always
	// called directly.
	Transport http.RoundTripper `json:"-"`

	// AllowHTTP lets secrets and tokens travel over plain HTTP beyond this machine.
	AllowHTTP bool
}

// Format prints c without its secrets, whatever the verb.
func (c Config) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "google.Config{scopes %q, impersonate %q, audience %q}", c.Scopes, c.Impersonate, c.Audience)
}

// LogValue logs what Format prints.
func (c Config) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(c)) }

// accountName matches a service account's email address or unique ID.
var accountName = regexp.MustCompile(`^([\w.+-]+@[\w.-]+|\d+)$`)

// normalized returns c without stray spaces and quotes.
func (c Config) normalized() (Config, error) {
	c.Scopes = input.List(strings.Join(c.Scopes, " "))
	c.Impersonate, c.Audience, c.QuotaProject = input.Trim(c.Impersonate), input.Trim(c.Audience), input.Trim(c.QuotaProject)
	switch {
	case c.CredentialsFile != "" && len(c.CredentialsJSON) > 0:
		return c, errors.New("set CredentialsFile or CredentialsJSON, not both")
	case c.Audience != "" && len(c.Scopes) > 0:
		return c, errors.New("set Audience or Scopes, not both: an ID token has no scopes")
	case c.Impersonate != "" && !accountName.MatchString(c.Impersonate):
		return c, errors.New("set Impersonate to the email address of one service account")
	}
	return c, nil
}

// tokenKind returns what c asks of file, which is nil for the metadata server.
func (c Config) tokenKind(file *adc.File) tokenKind {
	switch {
	case c.Audience != "" || len(c.Scopes) > 0:
		return tokenKind{c.Scopes, c.Audience}
	case file != nil && file.Type == adc.Impersonation && c.Impersonate == "" && len(file.Scopes) > 0:
		return tokenKind{scopes: file.Scopes}
	default:
		return tokenKind{scopes: []string{cloudPlatform}}
	}
}

// file reads the credentials file, and returns nil if there is none.
func (c Config) file() (*adc.File, error) {
	switch {
	case c.CredentialsFile != "":
		return adc.Read(c.CredentialsFile)
	case c.CredentialsJSON != nil: // if it is empty, the default could be somebody else
		return adc.Parse(c.CredentialsJSON, "CredentialsJSON")
	default:
		return adc.Find()
	}
}

func (c Config) transport() http.RoundTripper {
	if c.Transport == nil {
		return http.DefaultTransport
	}
	return c.Transport
}

func (c Config) quotaProject(file *adc.File) string {
	if c.QuotaProject != "" {
		return c.QuotaProject
	}
	if c.Impersonate != "" {
		file = nil // the service account may have no right to its project
	}
	return file.QuotaProject()
}
