package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/tokensource"
)

// Command returns a Source that runs a command and reads the token that it
// prints. It knows these outputs:
//
//   - an OAuth 2 token response, or a saved oauth2.Token;
//   - the JSON of az, azd and "gcloud config config-helper";
//   - a Kubernetes ExecCredential;
//   - a bare token on a line of its own.
//
// Notices, colour codes, a byte-order mark and unknown fields are ignored. A
// sentence, an error object, broken JSON or two different tokens is an error.
//
// A lone line with no space is a token, unless it is a word of up to 15 letters,
// a number of up to 7 digits, an unsigned URL, an assignment, a complaint such
// as access_denied or a placeholder such as ${TOKEN}. Among other lines, a token
// is 20 or more of the letters, digits and _.~+/:|!*$@%- with any = at its end,
// and is no GUID or path; or it is a signed query. Print JSON for any other.
//
// Only expiresOn may be in local time. In the hour that repeats when the clocks
// go back, the reading nearer a JWT's exp is used, or else the first that is
// still to come. A local time that is past, or further off than the JWT's whole
// life, shows that the tool is in another zone, and exp is used then.
func Command(name string, args ...string) tokensource.Source[string] {
	return Program{Path: name, Args: args}.Source()
}

// A Program is a command that prints a credential. Only Path is required.
//
// Through fmt, log/slog and encoding/json it prints without its arguments and
// environment, which may hold secrets.
type Program struct {
	// Path is the file to run, or a name to look up in this process's PATH.
	Path string

	// Args follow the program's name and reach it as they are. Other users of
	// the machine can read them, so pass secrets in Env.
	Args []string

	// Env holds "NAME=value" entries, which are added to this process's
	// environment and override it.
	Env []string

	// Dir is the folder that the command runs in, and that a relative Path
	// begins at. The default is this process's.
	Dir string

	// Name names the credential in errors and logs. The default is the
	// program's file name.
	Name string

	// Hint says what the person should do when the login has ended, such as
	// `run "vault login"`. The default is the command that the tool advises.
	Hint string

	// Interactive gives the command this process's standard input and shows
	// its standard error, so that it can prompt, at any renewal. On a terminal
	// it stays in this process's group, so a timeout kills it but not its
	// children. Give the person time with [tokensource.WithFetchTimeout].
	Interactive bool

	// Stderr, if set, gets the command's standard error as it is written, so
	// that a person sees a device code, say. Nothing in it is masked.
	Stderr io.Writer
}

// Format prints the program's file name, whatever the verb.
func (p Program) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, p.base()) }

// LogValue logs what Format prints.
func (p Program) LogValue() slog.Value { return slog.StringValue(p.base()) }

// MarshalJSON writes what Format prints.
func (p Program) MarshalJSON() ([]byte, error) { return json.Marshal(p.base()) }

// Source returns a Source that runs p and knows the outputs that [Command]
// does. Later changes to p do not affect it.
func (p Program) Source() tokensource.Source[string] {
	return newSource(p, func(out output) (tokensource.Token[string], error) {
		r, err := readReply(out)
		return r.token, err
	})
}

// Parsed returns a Source that runs p and, if it succeeds, has parse read what
// it printed, less any byte-order mark and colour codes.
//
// parse marks its errors as a [tokensource.Source] does. It should not quote
// stdout; if it does, whatever could be a secret is masked and the marks stay.
func Parsed[T any](p Program, parse func(stdout []byte) (tokensource.Token[T], error)) tokensource.Source[T] {
	return newSource(p, func(out output) (tokensource.Token[T], error) {
		token, err := parse([]byte(out.stdout))
		if err != nil {
			return tokensource.Token[T]{}, redact.ParseError(err, out.stdout, maxQuote)
		}
		return token, nil
	})
}

func newSource[T any](p Program, read func(output) (tokensource.Token[T], error)) tokensource.Source[T] {
	p.Args, p.Env = slices.Clone(p.Args), slices.Clone(p.Env)
	var worked atomic.Bool
	return sealed.Source(cmp.Or(p.Name, p.base()), func(ctx context.Context) (tokensource.Token[T], error) {
		out, err := p.run(ctx, worked.Load())
		if err != nil {
			return tokensource.Token[T]{}, err
		}
		token, err := read(out)
		if err != nil {
			return tokensource.Token[T]{}, p.unreadable(err, out, worked.Load())
		}
		worked.Store(true)
		token.Hint = cmp.Or(token.Hint, p.hint())
		return token, nil
	})
}
