package oidc_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oidc"
)

const secret = "correct-horse-battery"

func TestFileOnItsOwnGoesByTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, assertion := filepath.Join(t.TempDir(), "token"), fakecloud.New(fakecloud.Options{}).Issuer.Assertion(time.Hour)
		require.NoError(t, os.WriteFile(path, []byte(assertion+"\r\n"), 0o600))
		read := oidc.File(path)
		got, err := read(t.Context())
		require.NoError(t, err)
		assert.Equal(t, assertion, got)

		time.Sleep(time.Hour)
		_, err = read(t.Context())
		assert.True(t, tokensource.NeedsLogin(err))
		assert.ErrorContains(t, err, path)
	})
}

func TestAFileThatHoldsNoTokenIsNamed(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"one line of text": secret + "\n" + secret, "larger than 1 MiB": strings.Repeat("x", 1<<20+1)} {
		path := filepath.Join(dir, "token")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := oidc.File(path)(t.Context())
		require.ErrorContains(t, err, name)
		assert.True(t, tokensource.IsFatal(err))
		assert.NotContains(t, err.Error(), secret)
	}
	_, err := oidc.File(dir)(t.Context())
	assert.ErrorContains(t, err, "not a regular file")
	_, err = oidc.File(filepath.Join(dir, "missing"))(t.Context())
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func inJob(t *testing.T, serve http.HandlerFunc) {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	t.Setenv("ACTIONS_ID_TOKEN_REQUEST_URL", server.URL+"/idtoken?api-version=2.0")
	t.Setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", secret+"\n")
}

func TestGitHubActionsAsksAnewForTheAudience(t *testing.T) {
	requests := 0
	inJob(t, func(w http.ResponseWriter, req *http.Request) {
		requests++
		assert.Equal(t, "Bearer "+secret, req.Header.Get("Authorization"))
		_, _ = fmt.Fprintf(w, `{"value":"%d for %s, version %s"}`, requests, req.FormValue("audience"), req.FormValue("api-version"))
	})
	get := oidc.GitHubActions("a&b=c")
	for _, want := range []string{"1 for a&b=c, version 2.0", "2 for a&b=c, version 2.0"} {
		got, err := get(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestGitHubActionsJudgesTheAnswer(t *testing.T) {
	for status, want := range map[int][2]bool{401: {true, true}, 403: {true, false}, 503: {}, 200: {}} {
		inJob(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = fmt.Fprintf(w, `{"message":"Not for %s."}`, secret)
		})
		_, err := oidc.GitHubActions("")(t.Context())
		require.Error(t, err)
		assert.Equal(t, want, [2]bool{tokensource.IsFatal(err), tokensource.NeedsLogin(err)}, "%v", err)
		assert.NotContains(t, err.Error(), secret)
	}

	t.Setenv("ACTIONS_ID_TOKEN_REQUEST_URL", "")
	_, err := oidc.GitHubActions("")(t.Context())
	assert.True(t, tokensource.IsFatal(err))
	assert.ErrorContains(t, err, "id-token: write")
}
