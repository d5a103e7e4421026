//go:build unix

package cli_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/tokensource"
)

// plainSecret does not look like one, so only its source gives it away.
const plainSecret = "correct-horse-battery-staple"

func assertNoSecret(t *testing.T, err error) {
	t.Helper()
	require.Error(t, err)
	var shown strings.Builder
	for ; err != nil; err = errors.Unwrap(err) {
		fmt.Fprintf(&shown, "%v %+[1]v %#[1]v\n", err)
		slog.New(slog.NewJSONHandler(&shown, nil)).Error("failed", "err", err)
	}
	assert.NotContains(t, shown.String(), secret[4:])
	assert.NotContains(t, shown.String(), plainSecret)
}

func TestSecretsStayOutOfErrorsLogsAndEvents(t *testing.T) {
	for name, program := range map[string]cli.Program{
		"stderr":               sh("echo refused " + secret + " >&2; exit 1"),
		"coloured stderr":      sh(`printf 'tok-4Xq9Lm2\033[0mZr7Vb1Nc8Kd3Wf6' >&2; exit 1`),
		"ended login":          sh("echo invalid_grant " + secret + " >&2; exit 1"),
		"stdout":               sh("echo " + plainSecret + "; exit 1"),
		"truncated JSON":       sh(`echo '{"access_token":"` + plainSecret + `'`),
		"traced output":        sh("set -x; echo " + plainSecret + "; exit 1"),
		"traced environment":   sh(`set -x; : "$API_KEY"; exit 1`, "API_KEY="+plainSecret),
		"echoed argument":      {Path: "sh", Args: []string{"-c", `echo "usage: $0 $1" >&2; exit 1`, "--password", plainSecret}},
		"echoed flag":          {Path: "sh", Args: []string{"-c", `echo "usage: ${0#*=}" >&2; exit 1`, "--api-key=" + plainSecret}},
		"whole command line":   {Path: "helper --password " + plainSecret},
		"line with a variable": {Path: "API_KEY=" + plainSecret + " helper"},
		"line with a path":     {Path: "helper --password a/" + plainSecret},
		"bad environment":      sh("true", plainSecret),
	} {
		t.Run(name, func(t *testing.T) {
			source := program.Source()
			_, err := source.Token(t.Context())
			assertNoSecret(t, err)

			var shown strings.Builder
			renewer := tokensource.New(source, tokensource.WithRetryBudget(0),
				tokensource.WithLogger(slog.New(slog.NewTextHandler(&shown, &slog.HandlerOptions{Level: slog.LevelDebug}))),
				tokensource.WithObserver(func(e tokensource.Event) { fmt.Fprintf(&shown, "%+v", e) }))
			_, err = renewer.Token(t.Context())
			require.NoError(t, renewer.Close())
			assertNoSecret(t, err)
			assertNoSecret(t, fmt.Errorf("%s %+v %#[2]v", &shown, source))
		})
	}
}

func TestParserErrorKeepsItsClassAndLosesTheOutput(t *testing.T) {
	for class, mark := range map[string]func(error) error{
		"transient": func(err error) error { return err },
		"permanent": tokensource.Permanent,
		"ended":     func(err error) error { return &tokensource.ExpiredTokenError{Err: err} },
	} {
		_, err := cli.Parsed(sh("echo Expiration "+plainSecret), func(stdout []byte) (tokensource.Token[int], error) {
			return tokensource.Token[int]{}, mark(fmt.Errorf("cannot read %q", stdout))
		}).Token(t.Context())
		requireFailure(t, err, class, `cannot read "Expiration [redacted]`)
		assertNoSecret(t, err)
	}
}

func TestParserErrorKeepsItsPauseAndLosesTheOutput(t *testing.T) {
	_, err := cli.Parsed(sh("echo "+plainSecret), func(stdout []byte) (tokensource.Token[int], error) {
		return tokensource.Token[int]{}, tokensource.RetryAfter(fmt.Errorf("cannot read %q", stdout), 7*time.Second)
	}).Token(t.Context())
	assertNoSecret(t, err)

	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		renewer := tokensource.New(tokensource.Func[int](func(context.Context) (tokensource.Token[int], error) {
			if time.Since(began) == 0 {
				return tokensource.Token[int]{}, err
			}
			return tokensource.Token[int]{Value: 1}, nil
		}))
		defer renewer.Close()
		_, err := renewer.Token(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 7*time.Second, time.Since(began))
	})
}

func TestHarmlessParserErrorIsKept(t *testing.T) {
	cause := errors.New("no Version")
	_, err := cli.Parsed(sh("echo "+secret), func([]byte) (tokensource.Token[int], error) {
		return tokensource.Token[int]{}, cause
	}).Token(t.Context())
	assert.ErrorIs(t, err, cause)
}
