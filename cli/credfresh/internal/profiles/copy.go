package profiles

import (
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/internal/pattern"
)

// CallbackCommand is the subcommand with which a program gets a profile's keys
// from the credfresh that runs it.
const CallbackCommand = "aws-callback"

// A Plan says which profiles are served.
type Plan struct {
	// Selected is the profile that a flag or a variable names, or else
	// "default". The program's default has its settings.
	Selected string
	Named    bool // it was named, and not left to the default

	// Foreign says that the program's default is not Selected's own login, but
	// keys from the environment or a role.
	Foreign bool
	// FromEnvironment says that it is keys from the environment, which any profile with no login would have got.
	FromEnvironment bool
	// LongTerm says that the program's default has no session token. The endpoint
	// must send an empty one, with which some SDKs sign, so it gets a callback too.
	LongTerm bool

	// InContainer says that a profile with no login has been using another endpoint.
	InContainer bool

	Others []string // served under their own names

	// Callback returns the credential_process for a profile, or for the
	// program's default if name is empty.
	Callback func(name string) string
}

// A Copy stands in for the shared files, and holds no secret.
type Copy struct {
	Config, Credentials string

	Profile   string   // the value for AWS_PROFILE; empty to leave it unset
	Callbacks []string // the profiles that call back, in order
}

// Copy returns the files for a program.
//
// An SDK prefers any login in a profile to the endpoint, so the program's
// default has none, and the keys in the credentials file are hidden. Each other
// profile that is served, that needs something hidden or that has no login, calls back.
//
// A profile in the credentials file keeps its login there as well. A program
// that names the original config file would otherwise find none, and take the
// endpoint's identity for that profile's.
func (f *Files) Copy(plan Plan) Copy {
	var (
		result              Copy
		config, credentials strings.Builder
	)
	first := plan.Selected
	if p := f.profiles[first]; plan.Foreign && (p.HasLogin() || p != nil && plan.InContainer && !plan.FromEnvironment) {
		first = "credfresh-" + strings.ToLower(rand.Text()[:8]) // the name belongs to another identity
	}
	if plan.Named || first != plan.Selected {
		result.Profile = first
	}

	for _, section := range f.others {
		all := settings{}
		all.read(section.Body)
		login, others := all.split()
		if strings.HasPrefix(section.Title, "sso-session") || strings.HasPrefix(section.Title, "services ") { // sso_oidc is a service
			maps.Copy(others, login)
		}
		header, _, _ := strings.Cut(section.Header, "]")
		config.WriteString(header + "]\n" + others.String() + "\n")
	}

	for _, name := range f.Names() {
		if name == first {
			continue
		}
		p := f.profiles[name]
		login, others := p.settings.split()
		// Left alone, a profile with no login would get the endpoint's identity.
		loginless := !p.HasLogin() && !plan.FromEnvironment
		switch source := p.Get("source_profile"); {
		case slices.Contains(plan.Others, name) || f.needsCallback(p) || loginless:
			login = settings{"credential_process": {value: plan.Callback(name)}}
			result.Callbacks = append(result.Callbacks, name)
		case source == first && !plan.LongTerm:
			delete(login, "source_profile")
			login["credential_source"] = setting{value: "EcsContainer"}
		}
		writeProfile(&config, name, others.String()+login.String())
		if p.inCredentials || loginless {
			credentials.WriteString("[" + name + "]\n" + login.String() + "\n")
		}
	}

	own := settings{}
	if p := f.profiles[plan.Selected]; p != nil {
		_, own = p.settings.split()
		if p.inCredentials && first == p.Name {
			credentials.WriteString("[" + first + "]\n")
		}
	}
	if plan.LongTerm {
		own["credential_process"] = setting{value: plan.Callback("")}
	}
	writeProfile(&config, first, own.String())
	result.Config, result.Credentials = config.String(), credentials.String()
	return result
}

// unfitProcess matches a credential_process that has keys written in it, or
// that calls an outer run whose endpoint the program will not know.
var unfitProcess = pattern.Lazy(`(?i)secret_?access_?key| ` + CallbackCommand + `\b`)

// needsCallback reports whether p depends on something that the program does not get.
func (f *Files) needsCallback(p *Profile) bool {
	// As a source, a profile with keys and a role means the keys, and its callback the role.
	source := f.profiles[p.Get("source_profile")]
	process := p.settings["credential_process"]
	return p.HasKeys() || p.Get("credential_source") != "" || source.HasKeys() && source.Get("role_arn") != "" ||
		unfitProcess().MatchString(process.value+strings.Join(process.nested, " "))
}

func writeProfile(config *strings.Builder, name, body string) {
	headers := []string{"profile " + name}
	if name == "default" {
		headers[0] = name
	} else if strings.ContainsAny(name, " \t'") {
		headers = append(headers, `profile "`+name+`"`) // the aws CLI reads only this, and the Go SDK only the other
	}
	for _, header := range headers {
		config.WriteString("[" + header + "]\n" + body + "\n")
	}
}
