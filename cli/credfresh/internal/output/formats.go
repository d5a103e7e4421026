package output

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/tokensource"
)

// Names are those of the formats.
var Names = []string{"raw", "json", "env", "credential-process", "exec-credential"}

// Options say how a credential is written.
type Options struct {
	Format   string // one of Names; by default raw for a token, and json for keys
	Variable string // for a token in the format env

	ExecInfo       string // the value of KUBERNETES_EXEC_INFO
	LifetimeStated bool   // the user gave the assumed lifetime, so it is taken at its word
}

// For returns the Format that options ask for, if that fits the kind.
func For(kind credential.Kind, o Options) (Format[credential.Secret], error) {
	if o.Variable != "" && (o.Format != "env" || kind != credential.Token) {
		return nil, errors.New("a variable's name needs the format env, and a token")
	}
	if kind == credential.AWSKeys {
		format, err := forKeys(o)
		return func(w io.Writer, v credential.Value) error { return format(w, credential.AsKeys(v)) }, err
	}
	format, err := forToken(o)
	return func(w io.Writer, v credential.Value) error { return format(w, credential.AsToken(v)) }, err
}

func forKeys(o Options) (Format[aws.Keys], error) {
	switch o.Format {
	case "", "json":
		return KeysJSON, nil
	case "env":
		return KeysEnv, nil
	case "credential-process":
		return func(w io.Writer, token tokensource.Token[aws.Keys]) error {
			if !o.LifetimeStated {
				token = PastBotocoreWindow(token)
			}
			return CredentialProcess(w, token)
		}, nil
	default:
		return nil, fmt.Errorf("AWS keys do not fit the format %s; use json, env or credential-process", o.Format)
	}
}

func forToken(o Options) (Format[string], error) {
	switch o.Format {
	case "", "raw":
		return Raw, nil
	case "json":
		return JSON, nil
	case "env":
		return Env(cmp.Or(o.Variable, "ACCESS_TOKEN"))
	case "exec-credential":
		return ExecCredential(o.ExecInfo)
	default:
		return nil, fmt.Errorf("the format %s needs AWS keys; for a token use raw, json, env or exec-credential", o.Format)
	}
}
