package aws

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/tokensource"
)

// processToken runs a profile's credential_process through the same shell as
// the SDK. The SDK's own provider is not used: it quotes the output in its
// errors, drops what the process says when it fails, and waits for ever on a
// background process that holds the pipe.
func processToken(ctx context.Context, profile *config.SharedConfig, hint string) (token, error) {
	shell := cli.Program{Path: "sh", Args: []string{"-c", profile.CredentialProcess}, Hint: hint}
	if runtime.GOOS == "windows" {
		shell.Path, shell.Args[0] = "cmd.exe", "/C"
	}
	t, err := cli.Parsed(shell, readProcessReply).Token(ctx)
	if err != nil && !errors.Is(err, tokensource.ErrExpiredToken) { // whose hint says as much
		err = fmt.Errorf("the credential_process of profile %q: %w", profile.Profile, err)
	}
	return t, err
}

// objectStart finds the reply among any notices before it.
var objectStart = regexp.MustCompile(`\{\s*"`)

// readProcessReply reads version 1 of the credential_process format. Its errors quote nothing.
func readProcessReply(stdout []byte) (token, error) {
	fail := func(what string) (token, error) { return token{}, tokensource.Permanent(errors.New(what)) }
	var reply struct {
		Version                                               json.Number
		AccessKeyID, SecretAccessKey, SessionToken, AccountID string
		Expiration                                            string
	}
	at := objectStart.FindIndex(stdout)
	switch {
	case at == nil:
		return fail("it holds no JSON object")
	case json.NewDecoder(bytes.NewReader(stdout[at[0]:])).Decode(&reply) != nil:
		return fail("it is broken JSON, or a field has the wrong type")
	case reply.Version != "1":
		return fail(`it lacks "Version": 1`)
	}

	trim := strings.TrimSpace
	t := token{Value: Keys{trim(reply.AccessKeyID), trim(reply.SecretAccessKey), trim(reply.SessionToken), trim(reply.AccountID)}}
	if t.Value.AccessKeyID == "" || t.Value.SecretAccessKey == "" {
		return fail("it lacks AccessKeyId or SecretAccessKey")
	}
	expiration := expiryHint{text: reply.Expiration}
	t.Expiry, t.ExpiryAssumed = expiration.expiry(time.Now())
	if err := expiration.check(); err != nil {
		return fail("its Expiration " + err.Error())
	}
	return t, nil
}
