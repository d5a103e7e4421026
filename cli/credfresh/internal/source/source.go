// Package source is the table of the types of credential. Each type has a file
// with its keys, their help and how to open it.
package source

import (
	"context"
	"slices"
	"time"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/login"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/tokensource"
)

// Types is the table, in the manual's order.
var Types = []*Type{
	&awsType,
	&azureType,
	&googleType,
	&gcloudType,
	&commandType,
	&oauthType,
	&githubAppType,
	&eksType,
	&rdsType,
	&ecrType,
}

// A Type is one way to get a credential.
type Type struct {
	Name string
	Help string // whole sentences, for the manual
	Kind credential.Kind
	Keys []setting.Declared

	// Username, if set, goes with its tokens where they serve as passwords, as for git and Docker.
	Username string
	// Caseless says that the servers which take its tokens ignore the letter case of a repository's path.
	Caseless bool

	// Parent is the kind of credential that [From] may name, if that is among Keys.
	Parent credential.Kind

	// Check, if set, applies the rules that span several keys. It does no I/O.
	Check func(settings *setting.Value) error

	// Open makes the credential. It sends no request, unless a person must answer a prompt.
	// Its errors, like a Source's, count as an outage unless they are marked.
	Open func(context.Context, *Request) (*credential.Credential, error)

	// Inputs, if set, is for the cache. It lists the values and files that decide whose
	// credential this is, beyond the settings and the environment, and says whether the working folder does.
	Inputs func(settings *setting.Value) (inputs []string, local bool)

	// Login, if set, returns how a person logs in to a credential that has no key login, or nil if nobody does.
	Login func(*credential.Spec) (login.Method, error)

	// StoresLogin, if set, reports whether credfresh itself keeps the login. Its tokens are kept with it, and so not in the cache.
	StoresLogin func(settings *setting.Value) bool

	// Loop, if set, describes a credential that has come to call itself through credfresh.
	Loop func(settings *setting.Value) error
}

// From is the key of a type that is made from another credential.
var From = setting.Text("from", "The credential whose keys are used. It is opened once, and is served only if it is named too.")

// Find returns the type with that name, or nil.
func Find(name string) *Type {
	if i := slices.IndexFunc(Types, func(t *Type) bool { return t.Name == name }); i >= 0 {
		return Types[i]
	}
	return nil
}

// A Run is what the credentials of one run have in common.
type Run struct {
	Assumed, RetryFor time.Duration

	// ForPrograms says that programs will take the credentials for their own, as under exec.
	ForPrograms bool

	mfaSessions map[mfaDevice]tokensource.Token[aws.Keys] // so that profiles share one code
}

// A Request asks a Type for a credential.
type Request struct {
	*credential.Spec
	Run    *Run
	Parent *credential.Credential // Spec.From, opened
	Extra  []tokensource.Option   // for the credential's own Renewer
}

// Token returns the credential of a Source of tokens. The run's options outrank defaults.
func (r *Request) Token(src tokensource.Source[string], defaults ...tokensource.Option) *credential.Credential {
	return credential.OfToken(r.Spec, tokensource.New(src, r.options(defaults...)...))
}

// options are for the Renewer that is handed out.
func (r *Request) options(defaults ...tokensource.Option) []tokensource.Option {
	options := slices.Concat(r.innerOptions(defaults...), r.Extra)
	if r.Name != "" {
		options = append(options, tokensource.WithName(r.Name))
	}
	return options
}

// innerOptions are for a Renewer that another stands on.
func (r *Request) innerOptions(defaults ...tokensource.Option) []tokensource.Option {
	return append(slices.Clip(defaults), tokensource.WithAssumedLifetime(r.Run.Assumed), tokensource.WithRetryBudget(r.Run.RetryFor))
}
