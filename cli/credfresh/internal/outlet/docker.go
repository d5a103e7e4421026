package outlet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/cli/credfresh/internal/message"
	"github.com/credfresh/credfresh/cli/credfresh/internal/outlet/dockerconfig"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/tokensource"
)

var dockerKey = setting.List("docker", "The registries that get the token, such as `ghcr.io`.").Where(each(parseRegistry))

// dockerVariable names the file that leads the helper to a running credfresh.
const dockerVariable = "CREDFRESH_DOCKER"

var dockerOutlet = Outlet{
	Name: "docker",
	Help: "Docker, crane, skopeo and the like get the token as their password for those registries. Your other logins keep working. " +
		"[git-and-docker.md](git-and-docker.md) has the details.",
	Keys:  []setting.Declared{dockerKey, usernameKey},
	Takes: func(spec *credential.Spec) bool { return dockerKey.In(spec.Settings) },
	Check: func(spec *credential.Spec) error { return checkPassword(spec, dockerKey) },
	Start: startDocker,
	Helpers: []Helper{{
		Use: "docker-credential get|store|erase|list", Link: dockerconfig.HelperProgram, Run: dockerCredential,
		Short: "Be Docker's credential helper, through a link named " + dockerconfig.HelperProgram,
	}},
}

func parseRegistry(text string) (string, error) {
	registry := dockerconfig.Registry(text)
	u, err := url.Parse("//" + registry)
	if err != nil || u.Host != registry || u.Hostname() == "" || strings.Contains(registry, "*") {
		return "", errors.New("must be one registry's host, such as ghcr.io or localhost:5000")
	}
	if _, path, _ := strings.Cut(strings.Replace(text, "://", "", 1), "/"); !slices.Contains([]string{"", "v1", "v2"}, strings.Trim(path, "/")) {
		return "", errors.New("must be a host with no path, since a login is for the whole registry")
	}
	return registry, nil
}

func startDocker(_ context.Context, host *Host, creds []*credential.Credential) error {
	served := servedPasswords{}
	for _, cred := range creds {
		for _, text := range dockerKey.Get(cred.Settings) {
			if err := served.add(host, cred, dockerKey, dockerconfig.Registry(text)); err != nil {
				return err
			}
		}
	}
	finish, err := dockerconfig.UseHelper(&host.Env, host.Files, slices.Collect(maps.Keys(served)), host.Program == nil)
	if err != nil {
		return err
	}
	host.AtEnd(finish)

	if outer, err := readServedPasswords(host.Env.Get(dockerVariable)); err == nil && outer != nil {
		maps.Copy(outer, served)
		served = outer
	}
	file, err := served.write(host, "docker-passwords.json")
	host.Env.Set(dockerVariable, file)
	return err
}

// errNoLogin is in the very words that Docker looks for.
var errNoLogin = errors.New("credentials not found in native keychain")

// dockerCredential speaks the protocol of docker-credential-helpers, in which a failure is told on stdout.
func dockerCredential(ctx context.Context, call *Call) error {
	switch err := answerDocker(ctx, call); {
	case err == nil:
		return nil
	case errors.Is(err, errNoLogin):
		fmt.Fprintln(call.Stdout, err)
		return ExitCode(1)
	default:
		fmt.Fprintln(call.Stdout, message.Line(exit.Explain(err)))
		return ExitCode(exit.Code(err))
	}
}

// A dockerLogin is the reply to get, and the request of store.
type dockerLogin struct{ ServerURL, Username, Secret string }

func answerDocker(ctx context.Context, call *Call) error {
	operation := strings.Join(call.Args, " ")
	if operation == "list" {
		return listRegistries(call)
	}
	if !slices.Contains([]string{"get", "store", "erase"}, operation) {
		return tokensource.Permanent(errors.New("give get, store, erase or list, as Docker does"))
	}
	request, err := io.ReadAll(io.LimitReader(call.Stdin, 1<<20))
	login := dockerLogin{ServerURL: strings.TrimSpace(string(request))}
	if err != nil || operation == "store" && json.Unmarshal(request, &login) != nil {
		return tokensource.Permanent(errors.New("cannot read Docker's request"))
	}

	source, err := findRegistry(call, dockerconfig.Registry(login.ServerURL))
	switch {
	case errors.Is(err, errNoLogin) && operation == "store":
		return tokensource.Permanent(errors.New("credfresh cannot store a login; name it in credHelpers for its own registries, and not as credsStore"))
	case err != nil:
		return err
	case operation != "get": // a script's own "docker login" and "docker logout" must not fail
		message.Say("this registry's login stays that of " + source.name)
		return nil
	}
	value, err := source.get(ctx)
	if err != nil {
		return err
	}
	return json.NewEncoder(call.Stdout).Encode(dockerLogin{login.ServerURL, source.username, value.Value.Token})
}

// servedRegistries returns none outside exec and serve.
func servedRegistries() (servedPasswords, error) {
	if file := os.Getenv(dockerVariable); file != "" {
		return readServedPasswords(file)
	}
	return nil, nil
}

// findRegistry looks in the configuration file for a registry that no running
// credfresh serves, since the user may have set up the helper for that one.
func findRegistry(call *Call, registry string) (passwordSource, error) {
	served, err := servedRegistries()
	if password, ok := served[registry]; ok || err != nil {
		return password.source(), err
	}
	specs, err := call.Configured()
	if err != nil {
		return passwordSource{}, err
	}
	specs = slices.DeleteFunc(slices.Clone(specs), func(spec *credential.Spec) bool {
		return !slices.ContainsFunc(dockerKey.Get(spec.Settings), func(text string) bool { return dockerconfig.Registry(text) == registry })
	})
	if len(specs) == 0 {
		return passwordSource{}, errNoLogin
	}
	return onlyOne(call, specs, registry)
}

func listRegistries(call *Call) error {
	served, err := servedRegistries()
	if err != nil {
		return err
	}
	specs, err := call.Configured()
	if err != nil && served == nil {
		return err
	}
	usernames := map[string]string{}
	for _, spec := range specs {
		for _, text := range dockerKey.Get(spec.Settings) {
			usernames[dockerconfig.Registry(text)] = usernameOf(spec)
		}
	}
	for registry, password := range served {
		usernames[registry] = password.Username
	}
	return json.NewEncoder(call.Stdout).Encode(usernames)
}
