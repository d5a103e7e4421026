//go:build unix

package cli_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/tokensource"
)

func ExampleCommand() {
	renewer := tokensource.New(cli.Command("echo", `{"access_token": "abc123", "expires_in": 3600}`))

	token, err := renewer.Token(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(token.Value, time.Until(token.Expiry).Round(time.Minute))
	// Output: abc123 1h0m0s
}

func ExampleProgram() {
	program := cli.Program{
		Path: "sh",
		Args: []string{"-c", `echo "not logged in to $REALM" >&2; exit 1`},
		Env:  []string{"REALM=staging"},
		Name: "staging token",
		Hint: `run "corp login"`,
	}
	renewer := tokensource.New(program.Source())

	_, err := renewer.Token(context.Background())
	fmt.Println(errors.Is(err, tokensource.ErrExpiredToken))
	fmt.Println(err)
	// Output:
	// true
	// staging token: cannot get a valid token: sh failed (exit status 1): not logged in to staging; run "corp login"
}

func ExampleParsed() {
	type login struct{ User, Password string }
	program := cli.Program{Path: "echo", Args: []string{"app:abc123"}}

	source := cli.Parsed(program, func(stdout []byte) (tokensource.Token[login], error) {
		user, password, ok := strings.Cut(strings.TrimSpace(string(stdout)), ":")
		if !ok {
			return tokensource.Token[login]{}, tokensource.Permanent(errors.New("want user:password"))
		}
		return tokensource.Token[login]{Value: login{user, password}}, nil
	})

	token, err := tokensource.New(source).Token(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(token.Value.User)
	// Output: app
}
