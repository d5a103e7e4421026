package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"sync"

	"cloud.google.com/go/compute/metadata"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/adc"
	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/tokensource"
)

var (
	scopesKey          = setting.List("scopes", "The scopes to ask for.")
	impersonateKey     = setting.Text("impersonate", "The email address of a service account to act as.")
	credentialsFileKey = setting.File("credentials_file", "A Google credentials file to use instead of the default login.")
)

var googleType = Type{
	Name: "google",
	Help: "A token from Google's Application Default Credentials, by default for `cloud-platform`. " +
		"Without `scopes`, a program gets the scopes that it asks for. [google.md](google.md) has the details.",
	Kind:     credential.Token,
	Username: "oauth2accesstoken",
	Keys:     []setting.Declared{scopesKey, impersonateKey, credentialsFileKey},
	Login:    googleLogin,
	Open:     openGoogle,
	Inputs:   googleInputs,
}

// defaultGoogleFile returns the credentials file, or nil for the metadata server. It
// reads it once, since it may be a pipe.
var defaultGoogleFile = sync.OnceValues(adc.Find)

func openGoogle(_ context.Context, r *Request) (*credential.Credential, error) {
	file, ownLogins, err := googleFile(r.Settings, r.Run.ForPrograms)
	if err != nil {
		return nil, tokensource.Permanent(fmt.Errorf("google: %w", err))
	}
	config := google.Config{Impersonate: impersonateKey.Get(r.Settings)}
	switch byDefault, _ := defaultGoogleFile(); {
	case file == nil:
	case file.Path == "":
		config.CredentialsJSON = file.JSON
	case file != byDefault:
		config.CredentialsFile = file.Path
	}
	open := func(scopes []string) (*credential.Credential, error) {
		config := config
		config.Scopes = scopes
		login, err := google.NewCredential(config, r.options()...)
		if err != nil {
			return nil, err
		}
		return credential.OfToken(r.Spec, login.Renewer()), nil
	}
	cred, err := open(scopesKey.Get(r.Settings))
	if err != nil {
		return nil, err
	}

	cred.Google = &credential.GoogleLogin{QuotaProject: file.QuotaProject(), Universe: file.Universe(), OwnLogins: ownLogins}
	if config.Impersonate != "" {
		cred.Google.QuotaProject = (*adc.File)(nil).QuotaProject() // the service account may have no right to the file's
	}
	cred.Google.Project = func(ctx context.Context) string {
		if file != nil {
			return file.Project
		}
		project, _ := metadata.ProjectIDWithContext(ctx) // a program can do without
		return project
	}
	// A person's login keeps the scopes that it was given at the time.
	personal := file != nil && (file.Type == adc.User || file.Type == adc.WorkforceUser) && config.Impersonate == ""
	if !personal && !scopesKey.In(r.Settings) {
		cred.Google.Open = open
	}
	return cred, nil
}

// terraformLogins are the variables that Terraform's provider prefers to Application Default Credentials, in its order.
var terraformLogins = []string{"GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON"}

// googleFile returns the login's file, or nil for the metadata server. For programs it heeds
// Terraform's variables. If those name one identity and the standard variable another, each
// program must keep its own, and ownLogins lists the variables to leave in place.
func googleFile(settings *setting.Value, forPrograms bool) (file *adc.File, ownLogins []string, err error) {
	const accessToken = "GOOGLE_OAUTH_ACCESS_TOKEN"
	switch {
	case credentialsFileKey.In(settings):
		file, err = adc.Read(credentialsFileKey.Get(settings))
		return file, nil, err
	case !forPrograms:
	case input.Trim(os.Getenv(accessToken)) != "":
		return nil, nil, fmt.Errorf("unset %s, since Terraform would run as that token, which cannot be renewed and may be somebody else's", accessToken)
	default:
		for _, name := range terraformLogins {
			if value := input.Trim(os.Getenv(name)); value != "" {
				return terraformFile(name, value, impersonateKey.In(settings))
			}
		}
	}
	file, err = defaultGoogleFile()
	return file, nil, err
}

// terraformFile reads a variable that holds a file's path or its content.
func terraformFile(name, value string, impersonating bool) (file *adc.File, ownLogins []string, err error) {
	if strings.HasPrefix(value, "{") {
		file, err = adc.Parse([]byte(value), name)
	} else if value, err = setting.ExpandHome(value); err == nil {
		file, err = adc.Read(value)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	if impersonating || input.Trim(os.Getenv(adc.Variable)) == "" {
		return file, nil, nil
	}
	standard, err := defaultGoogleFile()
	if err == nil && !bytes.Equal(bytes.TrimSpace(standard.JSON), bytes.TrimSpace(file.JSON)) {
		ownLogins = []string{name}
	}
	return standard, ownLogins, err
}

// googleInputs depends on the folder only for federation, whose file or program may be there.
func googleInputs(settings *setting.Value) (inputs []string, local bool) {
	for file, _, _ := googleFile(settings, false); file != nil; file = file.Source { // the fetch reports a bad file
		inputs = append(inputs, fmt.Sprintf("%x", sha256.Sum256(file.JSON)), file.AssertionSource.File)
		local = local || file.Type == adc.Federation
	}
	return inputs, local
}
