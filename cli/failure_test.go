//go:build unix

package cli_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/tokensource"
)

// Each file is what a tool says; its folder is the class and its name begins
// with the tool's.
func TestFailuresAreToldApart(t *testing.T) {
	says := map[string][]string{
		"az-logged-out":  {`; run "az login"`},
		"az-revoked":     {"AADSTS50173", `; run "az login"`},
		"az-assertion":   {"AADSTS700024", "new OIDC token"},
		"az-secret":      {"new client secret"},
		"az-scope":       {"AADSTS70011"},
		"az-503":         {"az failed (exit status 1): 503 Server Error"},
		"azd-logged-out": {"(exit status 1): not logged in", `; run "azd auth login"`},
		"azd-lapsed":     {"Login expired", `; run "azd auth login"`},
		"gcloud-revoked": {"invalid_grant", `; run "gcloud auth login"`},
		"aws-sso":        {`; run "aws sso login"`},
		"aws-keys":       {"; log in again"},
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
		"no-such-program-anywhere": "permanent", "exit 126": "permanent", "exit 2": "passing", "kill -9 $$": "passing",
		"exit 64": "permanent", "exit 77": "ended", "exit 78": "permanent", "echo not logged in >&2; exit 75": "passing",
		"echo " + secret + "; exit 1": "passing",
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
	for code, class := range map[string]string{"invalid_grant": "ended", "invalid_scope": "permanent", "temporarily_unavailable": "passing"} {
		_, err := printing(t, `{"error":"`+code+`","error_description":"AADSTS1: private words"}`)
		requireFailure(t, err, class, "error object: AADSTS1")
		assert.NotContains(t, err.Error(), "private")
	}
}

func TestErrorIsOneShortLine(t *testing.T) {
	_, err := sh(`yes 'a line of noise' | head -n 50000 >&2; printf 'the\a\r\nreason' >&2; exit 1`).Source().Token(t.Context())
	requireFailure(t, err, "passing", "noise the reason")
	assert.Less(t, len(err.Error()), 600)
}
