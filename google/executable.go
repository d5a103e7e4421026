package google

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/credfresh/credfresh/internal/adc"
	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// allowExecutables must be 1 for a credentials file to run anything, as in Google's libraries.
const allowExecutables = "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES"

// An executable is the program that prints a federation's assertions, as AIP-4117
// describes. x/oauth2 would run it too, but drops the reason of one that fails.
type executable struct{ file *adc.File }

type executableReply struct {
	Version       int
	Success       bool
	Code, Message string
	Expiry        int64  `json:"expiration_time"`
	IDToken       string `json:"id_token"`
	SAML          string `json:"saml_response"`
}

func readExecutableReply(data []byte) (r executableReply) {
	_ = json.Unmarshal([]byte(input.Text(data)), &r) // anything else has no version
	return r
}

func (r executableReply) assertion() string {
	if !r.Success || r.Version != 1 {
		return ""
	}
	return cmp.Or(r.IDToken, r.SAML)
}

func (r executableReply) expired() bool { return r.Expiry != 0 && r.Expiry < time.Now().Unix() }

func (e executable) assertion(ctx context.Context) (string, error) {
	config := e.file.AssertionSource.Executable
	saved, _ := input.ReadFile(config.OutputFile) // it is only a cache
	if r := readExecutableReply(saved); r.assertion() != "" && r.Expiry != 0 && !r.expired() {
		return r.assertion(), nil
	}
	words, timeout := strings.Fields(config.Command), 30*time.Second
	if config.TimeoutMillis != nil {
		timeout = time.Duration(*config.TimeoutMillis) * time.Millisecond
	}
	switch {
	case os.Getenv(allowExecutables) != "1":
		return "", tokensource.Permanent(fmt.Errorf("%s runs a program, which needs %s=1", e.file.Name, allowExecutables))
	case len(words) == 0 || timeout <= 0:
		return "", tokensource.Permanent(fmt.Errorf(`the "executable" in %s needs a "command", and any "timeout_millis" must be positive`, e.file.Name))
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), e.environment()...), &stderr, time.Second
	stdout, err := cmd.Output()
	reply := readExecutableReply(stdout)
	if len(bytes.TrimSpace(stdout)) == 0 {
		reply = readExecutableReply(stderr.Bytes())
	}

	name := "the program " + words[0]
	switch {
	case ctx.Err() != nil:
		return "", fmt.Errorf("%s did not finish: %w", name, ctx.Err())
	case cmd.ProcessState == nil:
		return "", tokensource.Permanent(fmt.Errorf("cannot run %s: %w", name, err))
	case !reply.Success && reply.Code+reply.Message != "":
		status, _ := strconv.Atoi(reply.Code) // many pass on their own server's
		reason := redact.FirstLine("("+reply.Code+") "+reply.Message, maxQuote)
		if status < http.StatusBadRequest || status > 599 {
			status = http.StatusBadRequest
		}
		return "", tokensource.IssuerStatusError(status, nil, fmt.Errorf("%s failed: %s", name, reason))
	case !cmd.ProcessState.Success():
		said := redact.Tail(redact.Stderr(input.Text(stderr.Bytes()), string(stdout), slices.Concat(cmd.Env, words)), maxQuote)
		return "", errors.New(strings.TrimSuffix(fmt.Sprintf("%s failed with exit code %d: %s", name, cmd.ProcessState.ExitCode(), said), ": "))
	case reply.assertion() == "":
		return "", tokensource.Permanent(fmt.Errorf(`%s printed no JSON with "version": 1, "success": true, and an "id_token" or "saml_response"`, name))
	case reply.expired():
		return "", &tokensource.ExpiredTokenError{Err: fmt.Errorf("%s printed an assertion that has expired", name), Hint: assertionHint}
	}
	return reply.assertion(), nil
}

func (e executable) environment() []string {
	const prefix = "GOOGLE_EXTERNAL_ACCOUNT_"
	env := []string{prefix + "AUDIENCE=" + e.file.Audience, prefix + "TOKEN_TYPE=" + e.file.AssertionType, prefix + "INTERACTIVE=0"}
	if impersonates(e.file) {
		env = append(env, prefix+"IMPERSONATED_EMAIL="+identityOf(e.file).name)
	}
	if path := e.file.AssertionSource.Executable.OutputFile; path != "" {
		env = append(env, prefix+"OUTPUT_FILE="+path)
	}
	return env
}
