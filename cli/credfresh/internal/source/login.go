package source

import (
	"fmt"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/login"
	"github.com/credfresh/credfresh/tokensource"
)

// LoginOf returns how a person logs in to a credential, or to the one that it is made from.
func LoginOf(spec *credential.Spec) (login.Method, error) {
	for s := spec; s != nil; s = s.From {
		if command := credential.LoginKey.Get(s.Settings); command != nil {
			return login.Command{Args: command, Dir: s.Settings.Dir()}, nil
		}
		if t := Find(s.Type); t.Login != nil && s.From == nil {
			if method, err := t.Login(s); method != nil || err != nil {
				return method, tokensource.Permanent(err)
			}
		}
	}
	return nil, tokensource.Permanent(spec.Settings.Errorf("no person logs in to %s; if a command does that, give it as the key login", spec.Name))
}

// StoresLogin reports whether credfresh itself keeps a credential's login.
func StoresLogin(spec *credential.Spec) bool {
	t := Find(spec.Type)
	return t.StoresLogin != nil && t.StoresLogin(spec.Settings)
}

// awsLogin is for the profile at the start of the chain, which may not be the one that is named.
func awsLogin(spec *credential.Spec) (login.Method, error) {
	if assertion, _ := assertionOf(spec.Settings, ""); assertion != nil {
		return nil, nil
	}
	l, err := newAWSLogins(&Request{Spec: spec})
	if err != nil {
		return nil, err
	}
	switch origin, _ := l.chainOf(profileKey.Get(spec.Settings)); {
	case origin.Get("sso_session")+origin.Get("sso_start_url") != "":
		return login.Command{Args: []string{"aws", "sso", "login", "--profile", origin.Name}, DeviceFlag: "--use-device-code"}, nil
	case origin.Get("login_session") != "":
		return login.Command{Args: []string{"aws", "login", "--profile", origin.Name}, DeviceFlag: "--remote"}, nil
	default:
		return nil, nil
	}
}

// azureLogin is for az's login, unless the settings or the environment name an application.
func azureLogin(spec *credential.Spec) (login.Method, error) {
	if clientIDKey.In(spec.Settings) {
		return nil, nil
	}
	config, _, err := azureConfig(spec.Settings)
	if err != nil {
		return nil, err
	}
	cred, err := azure.NewCredential(config)
	if err != nil {
		return nil, err
	}
	defer cred.Close()
	if fmt.Sprint(cred) != "azure cli" {
		return nil, nil
	}
	args := []string{"az", "login"}
	if config.TenantID != "" {
		args = append(args, "--tenant", config.TenantID)
	}
	return login.Command{Args: args, DeviceFlag: "--use-device-code"}, nil
}

// googleLogin is for the file that gcloud writes, unless another takes its place.
func googleLogin(spec *credential.Spec) (login.Method, error) {
	if credentialsFileKey.In(spec.Settings) || childenv.Current().Get("GOOGLE_APPLICATION_CREDENTIALS") != "" {
		return nil, nil
	}
	return login.Command{Args: []string{"gcloud", "auth", "application-default", "login"}, DeviceFlag: "--no-launch-browser"}, nil
}

func gcloudLogin(spec *credential.Spec) (login.Method, error) {
	if credentialsFileKey.In(spec.Settings) {
		return nil, nil
	}
	return login.Command{Args: []string{"gcloud", "auth", "login"}, DeviceFlag: "--no-launch-browser"}, nil
}
