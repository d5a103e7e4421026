package config

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
)

// Flags are the shorthand for credentials with no name.
type Flags struct {
	set     *pflag.FlagSet
	serving bool

	aws, azure, google, gcloud, githubOIDC    bool
	profiles                                  []string
	role, oidcCommand, scope, command, toFile Text
}

// A Text is a flag's value. It cannot be empty, since an unset shell variable would select the
// default, which may be another identity. Nor can a second value take the place of the first.
type Text string

// Set takes what was typed.
func (t *Text) Set(typed string) error {
	switch value := Text(strings.TrimSpace(typed)); {
	case value == "":
		return errors.New("it is empty")
	case *t != "" && *t != value:
		return errors.New("it is given twice; for several credentials of a kind, name them in the configuration file")
	default:
		*t = value
		return nil
	}
}

// Type returns the word for the value in the help.
func (t *Text) Type() string   { return "string" }
func (t *Text) String() string { return string(*t) }

// AddFlags adds the flags to set. serving says that programs will get the credentials through outlets.
func AddFlags(set *pflag.FlagSet, serving bool) *Flags {
	f := &Flags{set: set, serving: serving}
	set.BoolVar(&f.aws, "aws", false, "use AWS keys, found as the AWS SDK finds them")
	set.Func("aws-profile", "use the AWS profile `NAME`; of several, the first is the default", f.addProfile)
	set.Var(&f.role, "aws-role", "assume the AWS role `ARN`, with the keys found or an OIDC token")
	set.BoolVar(&f.githubOIDC, "github-oidc", false, "with --aws-role, use the OIDC tokens of this GitHub Actions job")
	set.Var(&f.oidcCommand, "oidc-command", "with --aws-role, use the OIDC token that the command `LINE` prints")
	set.BoolVar(&f.azure, "azure", false, "use the Azure login in ARM_* or AZURE_* variables, or else az's")
	set.BoolVar(&f.google, "google", false, "use Google's Application Default Credentials")
	set.Var(&f.scope, "scope", "the token's `SCOPE`, for --azure (default Resource Manager) or else --google (default cloud-platform)")
	set.BoolVar(&f.gcloud, "gcloud", false, "use gcloud's login")
	set.Var(&f.command, "command", "use the token that the command `LINE` prints; no shell runs it")
	if serving {
		set.Var(&f.toFile, "token-file", "keep the token of --azure, --google, --gcloud or --command in the private file `PATH` until the end")
	}
	return f
}

// Completions lists the values of the flags that have some, by flag.
var Completions = map[string]func() []string{
	"aws-role": func() []string { return nil },
	"aws-profile": func() []string {
		if files, err := childenv.Current().AWSProfiles(); err == nil {
			return files.Names()
		}
		return nil
	},
}

// Choices names the flags that each give a credential, for a message.
const Choices = "--aws, --azure, --google, --gcloud or --command"

func (f *Flags) addProfile(typed string) error {
	var name Text
	if err := name.Set(typed); err != nil {
		return err
	}
	if !slices.Contains(f.profiles, string(name)) {
		f.profiles = append(f.profiles, string(name))
	}
	return nil
}

// Specs returns the credentials that the flags describe, if any.
func (f *Flags) Specs() (specs []*credential.Spec, err error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	var tables, tokens []*setting.Value
	if f.usesAWS() {
		tables = f.awsTables()
	}
	if f.azure {
		tokens = append(tokens, with(table("azure"), "scope", "--scope", string(f.scope)))
	}
	if f.google {
		tokens = append(tokens, table("google"))
		if !f.azure {
			with(tokens[0], "scopes", "--scope", string(f.scope))
		}
	}
	if f.gcloud {
		tokens = append(tokens, table("gcloud"))
	}
	if f.command != "" {
		tokens = append(tokens, with(table("command"), "command", "--command", string(f.command)))
	}
	if f.toFile != "" {
		if len(tokens) != 1 {
			return nil, errors.New("--token-file needs exactly one source of a bearer token, such as --azure, --gcloud or --command")
		}
		tokens[0].Fields["file"] = with(setting.NewTable(setting.Place{Flag: "--token-file"}), "path", "--token-file", string(f.toFile))
	}
	for _, settings := range append(tables, tokens...) {
		spec, err := newSpec("", settings)
		if err != nil {
			return nil, err
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

func (f *Flags) usesAWS() bool { return f.aws || f.role != "" || f.profiles != nil }

// check applies the rules that are about flags, and that the file has no need of.
func (f *Flags) check() error {
	switch {
	case f.scope != "" && !f.azure && !f.google:
		return errors.New("--scope needs --azure or --google")
	case f.githubOIDC && f.oidcCommand != "":
		return errors.New("give --github-oidc or --oidc-command, not both")
	case (f.githubOIDC || f.oidcCommand != "") && f.role == "":
		return errors.New("--github-oidc and --oidc-command need --aws-role")
	case f.role != "" && len(f.profiles) > 1:
		return errors.New("--aws-role takes at most one --aws-profile")
	case f.set.Changed("aws") && !f.aws && f.usesAWS():
		return errors.New("--aws=false contradicts --aws-profile and --aws-role")
	case f.serving && f.toFile == "" && (f.gcloud || f.command != ""):
		return errors.New("--gcloud and --command need --token-file, since no endpoint serves their tokens")
	}
	return nil
}

func (f *Flags) awsTables() (tables []*setting.Value) {
	base := with(with(table("aws"), "role", "--aws-role", string(f.role)), "oidc_command", "--oidc-command", string(f.oidcCommand))
	if f.githubOIDC {
		with(base, "oidc", "--github-oidc", "github")
	}
	for _, profile := range f.profiles {
		settings := setting.NewTable(setting.Place{Flag: "--aws-profile " + profile})
		maps.Copy(settings.Fields, base.Fields)
		tables = append(tables, with(settings, "profile", "--aws-profile", profile))
	}
	if tables == nil {
		return []*setting.Value{base}
	}
	return tables
}

func table(typeName string) *setting.Value {
	return with(setting.NewTable(setting.Place{Flag: "--" + typeName}), "type", "--"+typeName, typeName)
}

// with adds a flag's value to a table under key, unless it is empty.
func with(table *setting.Value, key, flag, value string) *setting.Value {
	if value != "" {
		table.Fields[key] = &setting.Value{Place: setting.Place{Flag: flag}, Text: value}
	}
	return table
}
