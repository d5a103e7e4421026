package outlet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
)

var usernameKey = setting.Text("username", "The name that goes with the token. "+
	"The types `github-app`, `ecr`, `google`, `gcloud` and `azure` have their usual one, and the others need it.").
	Where(func(name string) error {
		if strings.Contains(name, ":") {
			return errors.New("must have no colon, since HTTP takes what follows one for the password")
		}
		return nil
	})

func usernameOf(spec *credential.Spec) string {
	return cmp.Or(usernameKey.Get(spec.Settings), spec.Username)
}

// checkPassword is the Check of an outlet that hands out a token as a password.
func checkPassword(spec *credential.Spec, key setting.Key[[]string]) error {
	switch {
	case !gitKey.In(spec.Settings) && !dockerKey.In(spec.Settings):
		return usernameKey.Errorf(spec.Settings, "add the key git or docker, since username is for those alone")
	case !key.In(spec.Settings):
		return nil
	case spec.Kind != credential.Token:
		return key.Errorf(spec.Settings, "%s needs a token, and this credential is %s; for ECR, add one of the type ecr", key.Name(), spec.Kind)
	case usernameOf(spec) == "":
		return key.Errorf(spec.Settings, "add the key username, which %s needs with the type %s", key.Name(), spec.Type)
	}
	return nil
}

// A passwordSource is where a credential helper gets its answer.
type passwordSource struct {
	name, username string
	fetch          func(ctx context.Context, refresh bool) (credential.Value, error)
}

// get refuses a token that a helper's reply could not carry unchanged.
func (s passwordSource) get(ctx context.Context) (credential.Value, error) {
	value, err := s.fetch(ctx, false)
	if token := value.Value.Token; err == nil && (strings.ContainsFunc(token, unicode.IsControl) || !utf8.ValidString(token)) {
		return credential.Value{}, &exit.Error{Code: exit.Config, Cause: "the token of " + s.name + " holds a line break or other bytes that a password cannot"}
	}
	return value, err
}

// configuredPassword is for a helper that runs on its own.
func configuredPassword(call *Call, spec *credential.Spec) passwordSource {
	return passwordSource{spec.Name, usernameOf(spec), func(ctx context.Context, refresh bool) (credential.Value, error) {
		return call.Fetch(ctx, spec, refresh)
	}}
}

// A servedPassword leads a helper to a running credfresh. It is kept in a private
// file, since a nested run, or a second serve, replaces the variables that do so.
type servedPassword struct{ Name, Username, Endpoint, Secret string }

// servePassword relies on the token outlet, which starts earlier.
func servePassword(host *Host, cred *credential.Credential) servedPassword {
	return servedPassword{cred.Name, usernameOf(cred.Spec), host.Env.Get(endpointVariable), host.Env.Get(secretVariable)}
}

func (p servedPassword) source() passwordSource {
	return passwordSource{p.Name, p.Username, func(ctx context.Context, refresh bool) (credential.Value, error) {
		_, value, err := endpoint.Named(ctx, p.Endpoint, p.Secret, endpoint.NamedRequest{Name: p.Name, Refresh: refresh})
		return value, err
	}}
}

// servedPasswords are kept by git's URL or by Docker's host.
type servedPasswords map[string]servedPassword

// add fails if another credential has the place, since either choice might be the wrong identity.
func (s servedPasswords) add(host *Host, cred *credential.Credential, key setting.Key[[]string], place string) error {
	if other, taken := s[place]; taken && other.Name != cred.Name {
		return key.Errorf(cred.Settings, "name either %s or %s, since both are for %s", other.Name, cred.Name, place)
	}
	s[place] = servePassword(host, cred)
	return nil
}

func (s servedPasswords) write(host *Host, name string) (path string, err error) {
	content, _ := json.Marshal(s) // it holds only strings
	return host.Files.Write(name, content)
}

func readServedPasswords(path string) (served servedPasswords, err error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &exit.Error{Code: exit.Config, Advice: "start credfresh exec or serve again", Cause: "the credfresh that the environment names has ended"}
	} else if err == nil {
		err = json.Unmarshal(content, &served)
	}
	if err != nil {
		return nil, &exit.Error{Code: exit.Config, Cause: fmt.Sprintf("cannot find the running credfresh: %v", err)}
	}
	return served, nil
}

// onlyOne returns the password of the one credential in the file that is for a place.
func onlyOne(call *Call, specs []*credential.Spec, place string) (passwordSource, error) {
	for _, other := range specs[1:] {
		if other != specs[0] {
			cause := other.Settings.Errorf("both %s and %s are for %s", specs[0].Name, other.Name, place)
			return passwordSource{}, &exit.Error{Code: exit.Config, Advice: "choose one with credfresh exec", Cause: cause.Error()}
		}
	}
	return configuredPassword(call, specs[0]), nil
}

// each makes a rule for a list from one for its items.
func each[T any](parse func(string) (T, error)) func([]string) error {
	return func(items []string) error {
		for i, item := range items {
			if _, err := parse(item); err != nil {
				return fmt.Errorf("has an item, number %d, that %w", i+1, err)
			}
		}
		return nil
	}
}
