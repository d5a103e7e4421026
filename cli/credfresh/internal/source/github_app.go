package source

import (
	"context"
	"crypto/rsa"
	"errors"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/internal/pattern"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/github"
)

var (
	appIDKey        = setting.Text("app_id", "The app's number or its client ID.").Where(checkGitHubName).Required()
	ownerKey        = setting.Text("owner", "The organization or user that installed the app.").Where(checkGitHubName).Required()
	repositoriesKey = setting.List("repositories", "The repositories that the token is for. The default is all that the app is installed on.")
	permissionsKey  = setting.Map("permissions", `What the token may do, such as `+"`"+`{ contents = "read" }`+"`"+`. The default is all that the app may.`)
	apiURLKey       = issuerURL("api_url", "The default is `https://api.github.com`. That of GitHub Enterprise Server ends in `/api/v3`.")
)

var githubAppType = Type{
	Name:     "github-app",
	Help:     "An installation token of a GitHub App. It needs one of the app's private keys.",
	Username: "x-access-token",
	Caseless: true,
	Kind:     credential.Token,
	Keys:     slices.Concat([]setting.Declared{appIDKey}, privateKeyKey.Keys(), []setting.Declared{ownerKey, repositoriesKey, permissionsKey, apiURLKey}),
	Check:    checkGitHubApp,
	Open:     openGitHubApp,
}

var githubName = pattern.Lazy(`^[\w.-]{0,99}[\w-]$`)

func checkGitHubName(name string) error {
	if !githubName().MatchString(name) {
		return errors.New("must be one name or number, and not a URL or a path")
	}
	return nil
}

func checkGitHubApp(s *setting.Value) error {
	if setting.Given(s, privateKeyKey.Keys()...) == nil {
		return s.Errorf("add private_key_file or private_key_env, for the app's key")
	}
	if permissionsKey.In(s) && len(permissionsKey.Get(s)) == 0 {
		return permissionsKey.Errorf(s, "permissions is empty, which GitHub takes for all of them; leave it out if that is what you want")
	}
	for _, repository := range repositoriesKey.Get(s) {
		if checkGitHubName(strings.TrimPrefix(strings.ToLower(repository), strings.ToLower(ownerKey.Get(s))+"/")) != nil {
			return repositoriesKey.Errorf(s, "repositories must be names of the owner's repositories")
		}
	}
	return setting.AtMostOne(s, privateKeyKey.Keys()...)
}

func openGitHubApp(_ context.Context, r *Request) (*credential.Credential, error) {
	s := r.Settings
	readKey := func() (string, error) { return readSecret(s, privateKeyKey) }
	src, err := following(readKey, func(text string) (tokensource.Source[string], error) {
		key, err := parsePrivateKey(s, text)
		if err != nil {
			return nil, err
		}
		if _, ok := key.(*rsa.PrivateKey); !ok {
			return nil, secretError(s, privateKeyKey, errors.New("it is no RSA key, as GitHub gives"))
		}
		return github.App(github.Config{
			AppID: appIDKey.Get(s), PrivateKey: key, Owner: ownerKey.Get(s),
			Repositories: repositoriesKey.Get(s), Permissions: permissionsKey.Get(s), APIURL: apiURLKey.Get(s),
		}), nil
	})
	if err != nil {
		return nil, err
	}
	return r.Token(src), nil
}
