// Package output writes a credential in the forms that other programs read.
package output

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/credfresh/credfresh/cli/credfresh/internal/words"
	"github.com/credfresh/credfresh/tokensource"
)

// A Format writes a token. It writes nothing if the token does not fit the form.
type Format[T any] func(io.Writer, tokensource.Token[T]) error

// lease is how long a token that has outlived a guessed expiry is passed on for.
const lease = time.Minute

// Expiry returns the expiry to pass on with token. There always is one, since
// a client that gets none never asks again, and it is never later than a known
// one.
func Expiry[T any](token tokensource.Token[T]) time.Time {
	expiry := token.Expiry
	if token.ExpiryAssumed && time.Until(expiry) < time.Second {
		expiry = time.Now().Add(lease)
	}
	return expiry.UTC().Truncate(time.Second)
}

func writeJSON[Doc bearerDoc | execCredentialDoc | keysDoc | processDoc](w io.Writer, doc Doc) error {
	return json.NewEncoder(w).Encode(doc)
}

// A variable with no value is unset, so that none is left over from an
// earlier credential.
type variable struct{ name, value string }

func writeEnv(w io.Writer, variables ...variable) error {
	var script strings.Builder
	for _, v := range variables {
		switch {
		case strings.ContainsRune(v.value, 0):
			return tokensource.Permanent(errors.New("the credential holds a NUL byte, which no variable can"))
		case v.value == "":
			fmt.Fprintf(&script, "unset %s;\n", v.name)
		default:
			fmt.Fprintf(&script, "export %s=%s;\n", v.name, words.Quote(v.value))
		}
	}
	_, err := io.WriteString(w, script.String())
	return err
}
