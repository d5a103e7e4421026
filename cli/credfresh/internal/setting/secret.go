package setting

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/credfresh/credfresh/internal/input"
)

// A Secret is a pair of keys, X_file and X_env, that say where a secret is.
type Secret struct {
	File, Env Key[string]
	multiline bool
}

// NewSecret declares the pair. what is a phrase such as "the client's secret".
func NewSecret(name, what string) Secret {
	env := Variable(name+"_env", "The variable that holds "+what+". Programs do not inherit it.")
	env.exists = func(variable string) error {
		if input.Trim(os.Getenv(variable)) == "" {
			return fmt.Errorf("names the variable %s, which is not set", Show(variable))
		}
		return nil
	}
	env.uses = func(variable string, uses *Uses) {
		uses.Values, uses.SecretVariables = append(uses.Values, variable), append(uses.SecretVariables, variable)
	}
	return Secret{File: File(name+"_file", "The file that holds "+what+". It is read at each fetch."), Env: env}
}

// Multiline returns s as a secret whose file may have many lines, as a key in PEM has.
func (s Secret) Multiline() Secret {
	s.multiline = true
	return s
}

// Variable declares a key whose value is the name of an environment variable.
func Variable(name, help string) Key[string] {
	return New(name, "variable", help, func(text string) (string, error) {
		text = strings.TrimPrefix(text, "$")
		const first = "_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		if strings.IndexAny(text, first) != 0 || strings.Trim(text, first+"0123456789") != "" {
			return "", errors.New("must be the name of a variable, in letters, digits and _")
		}
		return text, nil
	})
}

// Keys returns the two keys.
func (s Secret) Keys() []Declared { return []Declared{s.File, s.Env} }

// Read returns the secret as it is now, or "" if table has neither key.
func (s Secret) Read(table *Value) (string, error) {
	switch {
	case !s.File.In(table):
		return input.Trim(os.Getenv(s.Env.Get(table))), nil
	case s.multiline:
		data, err := input.ReadFile(s.File.Get(table))
		return input.Text(data), err
	default:
		return input.ReadValue(s.File.Get(table))
	}
}
