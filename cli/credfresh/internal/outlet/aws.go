package outlet

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"unicode"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/endpoint"
	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/cli/credfresh/internal/output"
	"github.com/credfresh/credfresh/cli/credfresh/internal/profiles"
	"github.com/credfresh/credfresh/cli/credfresh/internal/words"
	"github.com/credfresh/credfresh/tokensource"
)

var awsOutlet = Outlet{
	Name: "aws",
	Help: "Programs get AWS keys as container credentials. Each named credential without `proxy` is also a profile, and the first is the default. " +
		"Your other profiles keep working under their own names.",
	Takes: func(spec *credential.Spec) bool {
		return spec.Kind == credential.AWSKeys && !proxyKey.In(spec.Settings)
	},
	Start:   startAWS,
	Helpers: []Helper{{Use: profiles.CallbackCommand + " [PROFILE-IN-HEX]", Run: awsCallback}},
}

func startAWS(ctx context.Context, host *Host, creds []*credential.Credential) error {
	files, err := host.Env.AWSProfiles()
	if err != nil {
		return err
	}
	plan, err := planProfiles(files, creds)
	if err != nil {
		return err
	}
	executable, err := os.Executable()
	if err != nil {
		return fmt.Errorf("cannot find credfresh itself, for the program's AWS profiles: %w", err)
	}
	first, err := creds[0].Get(ctx)
	if err != nil {
		return err
	}
	plan.LongTerm = first.Value.Keys.SessionToken == ""
	plan.InContainer = host.Env.Get(childenv.AWSEndpointVariable, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != ""
	plan.Callback = func(name string) string { return callbackLine(executable, name) }
	copies := files.Copy(plan)

	served := map[string]tokensource.Func[aws.Keys]{}
	for _, name := range copies.Callbacks {
		served[name] = onDemand(ctx, host, creds[0], name)
	}
	for i, name := range plan.Others {
		served[name] = keysOf(host, creds[i+1])
	}

	config, credentials := host.Env.AWSFiles()
	config, configErr := host.Files.WriteCopy("aws-config", []byte(copies.Config), config)
	credentials, credentialsErr := host.Files.WriteCopy("aws-credentials", []byte(copies.Credentials), credentials)
	if err := errors.Join(configErr, credentialsErr); err != nil {
		return fmt.Errorf("cannot make the program's AWS profiles: %w", err)
	}
	url, secret := host.Server.ServeAWS(keysOf(host, creds[0]), served)
	host.Env.UseAWS(url, secret, config, credentials, copies.Profile)
	warnOfTerragruntRole(host.Program)
	return nil
}

// planProfiles says under which names the credentials are served, and adds the named ones to files.
func planProfiles(files *profiles.Files, creds []*credential.Credential) (profiles.Plan, error) {
	var names []string
	var bases []*profiles.Profile // found before any is replaced
	for _, cred := range creds {
		names, bases = append(names, cmp.Or(cred.Name, cred.AWS.Profile)), append(bases, files.Profile(cred.AWS.Profile))
	}
	for i, cred := range creds {
		if cred.Name == "" {
			continue
		}
		hidden, isItsOwn := files.Profile(cred.Name), cred.AWS.Profile == cred.Name && cred.AWS.Origin == credential.FromProfile
		if hidden.HasLogin() && !isItsOwn && !hidden.IsCredential() {
			return profiles.Plan{}, cred.Settings.Errorf("give this credential another name, since it would hide your AWS profile %q, which has another login", cred.Name)
		}
		files.Define(cred.Name, bases[i], cred.AWS.Region)
	}
	first := creds[0]
	return profiles.Plan{
		Selected: names[0], Others: names[1:], Named: first.Name != "" || first.AWS.Chosen,
		Foreign:         first.Name == "" && first.AWS.Origin != credential.FromProfile,
		FromEnvironment: first.AWS.Origin == credential.FromEnvironment,
	}, nil
}

func keysOf(host *Host, cred *credential.Credential) tokensource.Func[aws.Keys] {
	return func(ctx context.Context) (tokensource.Token[aws.Keys], error) {
		value, err := cred.Get(ctx)
		return datedKeys(host, value, false), err
	}
}

// datedKeys dates keys for whoever will ask. Long-term ones always go through a credential_process.
func datedKeys(host *Host, value credential.Value, forProcess bool) tokensource.Token[aws.Keys] {
	keys := credential.AsKeys(value)
	if (forProcess || keys.Value.SessionToken == "") && !host.LifetimeStated {
		keys = output.PastBotocoreWindow(keys)
	}
	return keys
}

// onDemand serves a profile that was not named, and whose login the program cannot
// reach. It costs nothing until it is asked for. From then on the job depends on it.
func onDemand(run context.Context, host *Host, served *credential.Credential, profile string) tokensource.Func[aws.Keys] {
	open := sync.OnceValues(func() (*credential.Credential, error) {
		cred, err := served.AWS.OpenProfile(run, profile)
		if err == nil {
			context.AfterFunc(run, func() { _ = cred.Close() }) // it always returns nil
		}
		return cred, err
	})
	return func(ctx context.Context) (keys tokensource.Token[aws.Keys], err error) {
		cred, err := open()
		if err != nil {
			return keys, err
		}
		value, err := getOnDemand(ctx, host, cred, served, credential.AnyLogin)
		return datedKeys(host, value, true), err
	}
}

// awsCallback is the credential_process of the profiles that we serve.
func awsCallback(ctx context.Context, call *Call) error {
	profile, err := hex.DecodeString(strings.Join(call.Args, ""))
	if err != nil {
		return tokensource.Permanent(err)
	}
	token, err := endpoint.AWSKeys(ctx, os.Getenv(childenv.AWSEndpointVariable), os.Getenv(childenv.AWSSecretVariable), string(profile))
	if err != nil {
		return &exit.Error{Code: 1, Cause: err.Error()} // the run that serves it has the exit code that counts
	}
	return output.CredentialProcess(call.Stdout, token)
}

// callbackLine returns the command that gets a profile's keys. The name is in
// hex because the SDKs split the line by three sets of rules.
func callbackLine(executable, profile string) string {
	switch {
	case !strings.ContainsFunc(executable, needsQuotes):
	case runtime.GOOS == "windows":
		executable = `"` + executable + `"`
	default:
		executable = words.Quote(executable)
	}
	return strings.TrimSpace(executable + " " + profiles.CallbackCommand + " " + hex.EncodeToString([]byte(profile)))
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.:/"+string(os.PathSeparator), r)
}
