package adc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/oauth2/google/externalaccount"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/issuer"
)

// The types of credentials file.
const (
	User          = "authorized_user"
	WorkforceUser = "external_account_authorized_user"
	Key           = "service_account"
	Federation    = "external_account"
	Impersonation = "impersonated_service_account"
)

// DefaultUniverse is the domain of Google's public cloud.
const DefaultUniverse = "googleapis.com"

const (
	maxSize  = 1 << 20
	maxDepth = 8 // of source_credentials
)

// A File is a credentials file. It does not change once it has been read.
type File struct {
	Name string `json:"-"` // for messages
	Path string `json:"-"` // empty if it cannot be read again, as a pipe cannot
	JSON []byte `json:"-"` // as UTF-8

	Type             string   `json:"type"`
	Project          string   `json:"project_id"`
	QuotaProjectID   string   `json:"quota_project_id"`
	UniverseDomain   string   `json:"universe_domain"`
	RefreshToken     string   `json:"refresh_token"`
	ClientEmail      string   `json:"client_email"`
	PrivateKey       string   `json:"private_key"`
	Audience         string   `json:"audience"`
	TokenURI         string   `json:"token_uri"`
	TokenURL         string   `json:"token_url"`
	ImpersonationURL string   `json:"service_account_impersonation_url"`
	Delegates        []string `json:"delegates"`
	Scopes           []string `json:"scopes"` // of an Impersonation
	ClientID         string   `json:"client_id"`
	ClientSecret     string   `json:"client_secret"`
	TokenInfoURL     string   `json:"token_info_url"`

	// These are a Federation's.
	AssertionType   string `json:"subject_token_type"`
	UserProject     string `json:"workforce_pool_user_project"`
	AssertionSource struct {
		externalaccount.CredentialSource
		Certificate json.RawMessage `json:"certificate"`
	} `json:"credential_source"`
	Impersonated struct {
		Lifetime int `json:"token_lifetime_seconds"`
	} `json:"service_account_impersonation"`

	SourceJSON json.RawMessage `json:"source_credentials"`
	Source     *File           `json:"-"` // of an Impersonation
}

// Parse reads the content of a credentials file, which its errors call name.
func Parse(data []byte, name string) (*File, error) {
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB", name)
	}
	return parse([]byte(input.Text(data)), name, maxDepth)
}

func parse(data []byte, name string, depth int) (*File, error) {
	f := &File{Name: name, JSON: data}
	var syntax *json.SyntaxError
	var mistyped *json.UnmarshalTypeError
	switch err := json.Unmarshal(data, f); {
	case len(bytes.TrimSpace(data)) == 0:
		return nil, fmt.Errorf("%s is empty", name)
	case errors.As(err, &syntax):
		return nil, fmt.Errorf("%s is not valid JSON at line %d", name, 1+bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n")))
	case errors.As(err, &mistyped) && mistyped.Field != "":
		return nil, fmt.Errorf("%s has the wrong kind of value in %q", name, mistyped.Field)
	case err != nil:
		return nil, fmt.Errorf("%s is not a JSON object", name)
	case depth == 0:
		return nil, fmt.Errorf("%s nests more than %d credentials", name, maxDepth)
	}
	err := f.check()
	if err == nil && f.Type == Impersonation {
		f.Source, err = parse(f.SourceJSON, name, depth-1)
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// check looks for what no issuer would accept.
func (f *File) check() error {
	type field struct{ name, value string }
	impersonation := field{"service_account_impersonation_url", f.ImpersonationURL}
	required, known := map[string][]field{
		User:          {{"refresh_token", f.RefreshToken}},
		WorkforceUser: {{"refresh_token", f.RefreshToken}, {"token_url", f.TokenURL}},
		Key:           {{"client_email", f.ClientEmail}, {"private_key", f.PrivateKey}},
		Federation:    {{"audience", f.Audience}},
		Impersonation: {impersonation, {"source_credentials", string(f.SourceJSON)}},
	}[f.Type]
	if !known {
		return fmt.Errorf(`%s is not a credentials file: its "type" must be %s, %s, %s, %s or %s`,
			f.Name, User, Key, Federation, WorkforceUser, Impersonation)
	}
	for _, field := range required {
		if field.value == "" {
			return fmt.Errorf("%s has no %q", f.Name, field.name)
		}
	}
	for _, field := range []field{{"token_uri", f.TokenURI}, {"token_url", f.TokenURL}, impersonation} {
		if _, err := issuer.ParseURL(field.value); field.value != "" && err != nil {
			return fmt.Errorf("%s has a %q that is not an http or https URL", f.Name, field.name)
		}
	}
	return nil
}

// Account returns the user that gcloud noted in the file, or "". It is only a
// note, so a malformed one is no error.
func (f *File) Account() string {
	var note struct{ Account string }
	_ = json.Unmarshal(f.JSON, &note)
	return note.Account
}

// With returns the file's JSON with one field set to value.
func (f *File) With(name, value string) []byte {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(f.JSON, &fields) // it has parsed before
	for other := range fields {
		if strings.EqualFold(other, name) { // as encoding/json matches them
			delete(fields, other)
		}
	}
	fields[name], _ = json.Marshal(value) // neither of these can fail
	data, _ := json.Marshal(fields)
	return data
}

// Universe returns the domain of the cloud that f is for. f may be nil.
func (f *File) Universe() string {
	switch {
	case f == nil || f.Type == User:
		return DefaultUniverse
	case f.UniverseDomain == "":
		return f.Source.Universe()
	default:
		return f.UniverseDomain
	}
}

// QuotaProject returns the quota project that the environment or else f
// names. f may be nil.
func (f *File) QuotaProject() string {
	fromEnv := input.Trim(os.Getenv("GOOGLE_CLOUD_QUOTA_PROJECT"))
	if f == nil {
		return fromEnv
	}
	return cmp.Or(fromEnv, input.Trim(f.QuotaProjectID))
}
