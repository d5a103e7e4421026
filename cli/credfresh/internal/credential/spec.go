// Package credential is what sources make and outlets hand out. It is all that the two know of each other.
package credential

import (
	"errors"

	"github.com/credfresh/credfresh/cli/credfresh/internal/exit"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/tokensource"
)

// A Kind is what a credential is made of.
type Kind string

// The kinds, in words that fit a message.
const (
	Token   Kind = "a token"
	AWSKeys Kind = "AWS keys"
)

// LoginKey is a key that any credential may have.
var LoginKey = setting.Command("login", "The command that `credfresh login` runs. The default is the cloud's own, such as `aws sso login`.")

// A Spec is a credential as the file or the flags describe it. It has been checked, and not opened.
type Spec struct {
	Name     string // empty if flags gave it
	Type     string
	Kind     Kind
	Username string         // its type's, if that has one
	Caseless bool           // its type's servers ignore the letter case of a repository's path
	Settings *setting.Value // a table, with the keys of its source and of its outlets
	LogIn    string         // the credfresh command that renews its login, unless the source has better advice
	From     *Spec          // the credential that it is made from, if any
}

// Label returns the name or, for want of one, the flag.
func (s *Spec) Label() string {
	if s.Name == "" {
		return s.Settings.Flag
	}
	return s.Name
}

// Advise gives an ended login the advice that the settings have for it. Other errors pass unchanged.
func (s *Spec) Advise(err error) error {
	if !errors.Is(err, tokensource.ErrExpiredToken) || exit.Code(err) != exit.Login {
		return err
	}
	for ; s != nil; s = s.From {
		if s.LogIn != "" {
			advised := exit.Explain(err)
			advised.Advice = `run "` + s.LogIn + `"`
			return advisedError{advised, err}
		}
	}
	return err
}

// An advisedError reads as its first error, and still matches the second.
type advisedError struct{ advised, original error }

func (e advisedError) Error() string   { return e.advised.Error() }
func (e advisedError) Unwrap() []error { return []error{e.advised, e.original} }
