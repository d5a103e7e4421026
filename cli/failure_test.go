//go:build unix

package cli_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/tokensource"
)

// Each file is what a tool says; its folder is the class and its name begins
// with the tool's.
func TestFailuresAreToldApart(t *testing.T) {
	says := map[string][]string{
		"az-logged-out":    {`; run "az login"`},
		"az-revoked":       {"AADSTS50173", `; run "az login"`},
		"az-assertion":     {"AADSTS700024", "new OIDC token"},
		"az-secret":        {"new client secret"},
		"az-scope":         {"AADSTS70011"},
		"az-503":           {"az failed (exit status 1): 503 Server Error"},
		"azd-logged-out":   {"(exit status 1): not logged in", `; run "azd auth login"`},
		"azd-lapsed":       {"Login expired", `; run "azd auth login"`},
		"gcloud-revoked":   {"invalid_grant", `; run "gcloud auth login"`},
		"aws-sso":          {`; run "aws sso login"`},
		"helper-advice":    {`; run "corp auth login"`},
		"az-broker":        {"Status_AccountUnusable", `; run "az login"`},
		"az-role":          {"assign an app role"},
		"az-second-factor": {`; run "az login --scope https://management.core.windows.net//.default"`},
		"aws-keys":         {"; log in again"},

		// From https://github.com/Azure/azure-dev/issues/3829 and https://github.com/Azure/azure-cli/issues/242.
		"azd-scope":      {`; run "azd auth login --scope https://graph.microsoft.com/.default"`},
		"az-two-numbers": {"AADSTS70008", `; run "az login"`},
	}
	files, err := filepath.Glob("testdata/failures/*/*.txt")
	require.NoError(t, err)
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".txt")
		want := says[name]
		delete(says, name)
		t.Run(name, func(t *testing.T) {
			tool, _, _ := strings.Cut(name, "-")
			newFakeTool(t, tool).fails(readFile(t, file))
			_, err := cli.Command(tool).Token(t.Context())
			requireFailure(t, err, filepath.Base(filepath.Dir(file)), tool+" failed")
			for _, part := range want {
				assert.ErrorContains(t, err, part)
			}
		})
	}
	assert.Empty(t, says, "files are missing")
}

func TestHintComesFromTheProgramThenFromWhatItSaid(t *testing.T) {
	program := sh("cat testdata/failures/ended/az-idle.txt >&2; exit 1")
	for hint, want := range map[string]string{"": `run "az login"`, "ask the desk": "ask the desk"} {
		program.Hint = hint
		_, err := program.Source().Token(t.Context())
		var expired *tokensource.ExpiredTokenError
		require.ErrorAs(t, err, &expired)
		assert.Equal(t, want, expired.Hint)
	}
}

func TestParserThatFindsTheLoginEndedReadsAsOneSentence(t *testing.T) {
	program := sh("echo " + secret)
	program.Name, program.Hint = "corp", `run "corp login"`
	renewer := tokensource.New(cli.Parsed(program, func(stdout []byte) (tokensource.Token[string], error) {
		return tokensource.Token[string]{}, &tokensource.ExpiredTokenError{Err: fmt.Errorf("no session %s", bytes.TrimSpace(stdout)), Outage: true}
	}))
	_, err := renewer.Token(t.Context())
	var expired *tokensource.ExpiredTokenError
	require.ErrorAs(t, err, &expired)
	assert.True(t, expired.Outage)
	assert.EqualError(t, err, `corp: cannot get a valid token: no session [redacted]; run "corp login"`)
}

func TestExitStatus(t *testing.T) {
	for script, class := range map[string]string{
		"no-such-program-anywhere": "permanent", "exit 126": "permanent", "exit 2": "transient", "kill -9 $$": "transient",
		"exit 64": "permanent", "exit 77": "ended", "exit 78": "permanent", "echo not logged in >&2; exit 75": "transient",
		"echo " + secret + "; exit 1": "transient",
	} {
		_, err := sh(script).Source().Token(t.Context())
		requireFailure(t, err, class, "sh failed")
		var exit *exec.ExitError
		assert.ErrorAs(t, err, &exit)
	}
}

func TestAzUsageErrorNeverAsksForALogin(t *testing.T) {
	newFakeTool(t, "az").runs("cat testdata/failures/ended/az-logged-out.txt >&2; exit 2")
	_, err := cli.Azure(cli.AzureOptions{}).Token(t.Context())
	requireFailure(t, err, "permanent", "exit status 2")
}

func TestErrorObjectOnStdoutIsSortedButNotQuoted(t *testing.T) {
	for code, class := range map[string]string{"invalid_grant": "ended", "invalid_scope": "permanent", "temporarily_unavailable": "transient"} {
		_, err := printing(t, `{"error":"`+code+`","error_description":"AADSTS1: private words"}`)
		requireFailure(t, err, class, "error object ("+code+"): AADSTS1")
		assert.NotContains(t, err.Error(), "private")
	}
}

func TestErrorIsOneShortLine(t *testing.T) {
	_, err := sh(`yes 'a line of noise' | head -n 50000 >&2; printf 'the\a\r\nreason' >&2; exit 1`).Source().Token(t.Context())
	requireFailure(t, err, "transient", "noise the reason")
	assert.Less(t, len(err.Error()), 600)
}

func TestAnyToolIsJudgedByWhatItMeans(t *testing.T) {
	for class, sayings := range map[string][]string{
		"ended": {
			"Your credentials have expired", "Authentication required", "no active session", "You must be logged in to the server",
			"To get started, please run:  gh auth login", "Log in again to continue", "HTTP 401: Bad credentials", "kinit: Ticket expired",
			// As reported in https://github.com/oracle/oci-cli/issues/1119.
			"ERROR: This CLI session has expired, so it cannot currently be used to run commands\nDo you want to re-authenticate your CLI session profile? [Y/n]:",
		},
		"permanent": {"Access is denied.", "403 Forbidden", "PERMISSION_DENIED", "You do not have permission to impersonate this account"},
		"transient": {
			"segmentation fault", "database is locked", "rate limit exceeded; please log in later", "HTTP 500",
			"invalid character '<' looking for beginning of value", "Unexpected token < in JSON at position 0",
			"could not use https://login.example.test/token: EOF", "failed to run the exchange at https://login.example.test: EOF",
		},
	} {
		for _, words := range sayings {
			for _, script := range []string{`echo "$WORDS" >&2; exit 1`, `echo "$WORDS"; exit 1`} {
				_, err := sh(script, "WORDS="+words).Source().Token(t.Context())
				assert.Equal(t, class, classOf(err), "%s: %s", script, words)
			}
		}
	}
}

// renewalAfter returns the error of a Renewer whose command gave one token and then says words.
func renewalAfter(t *testing.T, words string) error {
	t.Helper()
	tool := newFakeTool(t, "helper")
	source := cli.Command("helper")
	tool.prints(secret)
	fetch(t, source)
	tool.fails(words)
	_, failure := source.Token(t.Context())

	synctest.Test(t, func(t *testing.T) {
		worked := false
		renewer := tokensource.New(tokensource.Func[string](func(context.Context) (tokensource.Token[string], error) {
			if worked {
				return tokensource.Token[string]{}, failure
			}
			worked = true
			return tokensource.Token[string]{Value: secret, Expiry: time.Now().Add(time.Minute)}, nil
		}), tokensource.WithLogger(slog.New(slog.DiscardHandler)))
		defer renewer.Close()
		fetch(t, renewer)
		time.Sleep(2 * time.Minute)
		_, err := renewer.Token(t.Context())
		t.Cleanup(func() { failure = err })
	})
	return failure
}

func TestOnlyACommandThatCannotReachItsServerBlamesTheNetwork(t *testing.T) {
	for words, network := range map[string]bool{
		"curl: (6) Could not resolve host: login.example.test":   true,
		"Error: connect ECONNREFUSED 127.0.0.1:1":                true,
		"dial tcp 127.0.0.1:1: connect: permission denied":       true,
		"Could not connect to the endpoint URL":                  true,
		"curl: (60) SSL certificate problem: a captive portal's": true,
		"ERROR: AADSTS7000821: Something that has no entry":      false,
		"the flux capacitor is out of alignment":                 false,
	} {
		err := renewalAfter(t, words)
		assert.True(t, tokensource.IsOutage(err), "%v", err)
		assert.Equal(t, network, strings.Contains(err.Error(), "check the network"), "%v", err)
	}
}

func TestAzsHintKeepsTheScopeAndTheTenant(t *testing.T) {
	newFakeTool(t, "az").fails("ERROR: AADSTS50076: Use a second factor.\nInteractive authentication is needed. Please run:\naz login --scope https://vault.azure.net/.default")
	for tenant, flag := range map[string]string{"": "", "example.test": "--tenant example.test "} {
		_, err := cli.Azure(cli.AzureOptions{Tenant: tenant}).Token(t.Context())
		requireFailure(t, err, "ended", `; run "az login `+flag+`--scope https://vault.azure.net/.default"`)
	}
}
