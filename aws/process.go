package aws

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/internal/awsfile"
	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/tokensource"
)

// processCommand returns a profile's credential_process. The SDK cuts it at a #
// even inside quotes, and drops a quote from each end, which spoils
// "/my tools/login" "dev". Where that names no program, as in "login dev", the
// SDK's reading stands.
func (f sharedFiles) processCommand(profile *config.SharedConfig) string {
	for _, path := range slices.Backward(f.all()) {
		text, _ := awsfile.Read(path) // the SDK's reading stands
		settings := profileIn(text, profile.Profile)
		if runtime.GOOS == "windows" || settings.Get("credential_process") != profile.CredentialProcess {
			continue
		}
		line, program := settings.Command("credential_process")
		if _, err := exec.LookPath(program); err == nil {
			return line
		}
	}
	return profile.CredentialProcess
}

// processToken runs a credential_process as the SDK does: through the same
// shell, and with the terminal, standard input and standard error. The SDK's
// own provider is not used: it quotes the output in its errors, drops what the
// process says when it fails, and waits for ever on a background process that
// holds the pipe.
func processToken(ctx context.Context, command, profile, hint string) (token, error) {
	shell := cli.Program{Path: "sh", Args: []string{"-c", command}, Hint: hint, Interactive: true}
	if runtime.GOOS == "windows" {
		shell.Path, shell.Args[0] = "cmd.exe", "/C"
	}
	began := time.Now()
	t, err := cli.Parsed(shell, readProcessReply).Token(ctx)
	switch took := time.Since(began); {
	case err != nil && promptFailed(ctx, err, took):
		return token{}, afterFailedPrompt(err, profile)
	case err == nil && t.Expiry.IsZero() && mayHavePrompted(took):
		t.Expiry, t.ExpiryAssumed = time.Now().Add(promptedLifetime), true
	}
	if err != nil && !errors.Is(err, tokensource.ErrExpiredToken) { // whose hint says as much
		err = fmt.Errorf("the credential_process of profile %q: %w", profile, err)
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
	case reply.Version != "1" && reply.Version != "1.0":
		return fail(`it lacks "Version": 1`)
	}

	trim := input.Trim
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
