package command

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/childenv"
	"github.com/credfresh/credfresh/cli/credfresh/internal/output"
	"github.com/credfresh/credfresh/cli/credfresh/internal/words"
	"github.com/credfresh/credfresh/tokensource"
)

// awsFlags holds the flags that say where AWS keys come from.
type awsFlags struct {
	aws      bool
	profiles []string
	role     string

	githubOIDC  bool
	oidcCommand string
	oidcWords   []string // of oidcCommand

	given func(flag string) bool
}

func (f *awsFlags) addAWSFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.given = flags.Changed
	flags.BoolVar(&f.aws, "aws", false, "use AWS keys, found as the AWS SDK finds them")
	flags.Func("aws-profile", "use the AWS profile `NAME`; exec and serve take several, and the first is the default", f.addProfile)
	flags.Func("aws-role", "assume the AWS role `ARN`, with the keys found or an OIDC token", f.setRole)
	flags.BoolVar(&f.githubOIDC, "github-oidc", false, "with --aws-role, use the OIDC tokens of this GitHub Actions job")
	flags.Var((*text)(&f.oidcCommand), "oidc-command", "with --aws-role, use the OIDC token that the command `LINE` prints")
	// These fail only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("aws-profile", completeProfile)
	_ = cmd.RegisterFlagCompletionFunc("aws-role", cobra.NoFileCompletions)
}

func (f *awsFlags) addProfile(typed string) error {
	var name text
	if err := name.Set(typed); err != nil {
		return err
	}
	if strings.ContainsFunc(string(name), func(r rune) bool { return unicode.IsControl(r) || r == ']' }) {
		return errors.New("a profile's name cannot hold a ] or a control character")
	}
	if f.aws = true; !slices.Contains(f.profiles, string(name)) {
		f.profiles = append(f.profiles, string(name))
	}
	return nil
}

// roleForm is loose, since other servers than AWS's have roles too.
var roleForm = regexp.MustCompile(`^arn:[\w-]+:iam:[\w-]*:\w*:role/[[:graph:]]+$`)

func (f *awsFlags) setRole(typed string) error {
	switch arn := strings.TrimSpace(typed); {
	case !roleForm.MatchString(arn):
		return errors.New("want a role's ARN, such as arn:aws:iam::111122223333:role/deploy")
	case f.role != "" && f.role != arn:
		return errors.New("only one role can be assumed; put a chain of roles in profiles")
	default:
		f.aws, f.role = true, arn
		return nil
	}
}

func completeProfile(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if files, err := childenv.Current().AWSProfiles(); err == nil {
		names = slices.DeleteFunc(files.Names(), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (f *awsFlags) validateAWS() (err error) {
	switch {
	case f.githubOIDC && f.oidcCommand != "":
		return errors.New("give --github-oidc or --oidc-command, not both")
	case f.usesOIDC() && f.role == "":
		return errors.New("--github-oidc and --oidc-command need --aws-role")
	case f.role != "" && len(f.profiles) > 1:
		return errors.New("--aws-role takes at most one --aws-profile")
	case !f.aws && (f.role != "" || f.profiles != nil):
		return errors.New("--aws=false contradicts --aws-profile and --aws-role")
	case f.oidcCommand != "":
		if f.oidcWords, err = words.Split(f.oidcCommand); err != nil {
			return fmt.Errorf("cannot use --oidc-command: %w", err)
		}
	}
	return nil
}

func (f *awsFlags) usesOIDC() bool { return f.githubOIDC || f.oidcCommand != "" }

// profile returns the first that the flags name, if any.
func (f *awsFlags) profile() string {
	if len(f.profiles) == 0 {
		return ""
	}
	return f.profiles[0]
}

// forProcess dates keys for a credential_process. A lifetime that the user has
// stated is taken at its word.
func (f *awsFlags) forProcess(token tokensource.Token[aws.Keys]) tokensource.Token[aws.Keys] {
	if f.given("assume-lifetime") {
		return token
	}
	return output.PastBotocoreWindow(token)
}

// awsArgs returns all that the flags say about who gets the keys.
func (f *awsFlags) awsArgs() []string {
	if f.role == "" {
		return []string{f.profile()}
	}
	return append([]string{f.profile(), f.role, fmt.Sprint(f.githubOIDC)}, f.oidcWords...)
}

// awsRunsProgram reports whether the keys may come from a program of the user's.
func (f *awsFlags) awsRunsProgram() bool {
	env := childenv.Current()
	files, err := env.AWSProfiles()
	if err != nil || f.oidcCommand != "" {
		return true
	}
	origin, _ := files.Chain(env.AWSProfile(f.profile()))
	return origin.Get("credential_process") != ""
}
