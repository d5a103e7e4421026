//go:build unix

package command_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop/minioserver"
)

// A workflow is a job in GitHub Actions, with a mock of its OIDC endpoint.
type workflow struct {
	*shell
	tokens atomic.Int32
	ended  atomic.Bool
}

// serveWorkflow runs the first step, which starts the endpoint on keys that last for life.
func serveWorkflow(t *testing.T, sh *shell, minio *minioserver.Server, life time.Duration) *workflow {
	w := &workflow{}
	github := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, req *http.Request) {
		if w.ended.Load() || req.Header.Get("Authorization") != "Bearer job-secret" || req.FormValue("audience") != "sts.amazonaws.com" {
			reply.WriteHeader(http.StatusUnauthorized)
			return
		}
		token, err := minio.Issuer.Token(life)
		assert.NoError(t, err)
		w.tokens.Add(1)
		fmt.Fprintf(reply, `{"value":%q}`, token)
	}))
	t.Cleanup(github.Close)
	w.shell = sh.with("ACTIONS_ID_TOKEN_REQUEST_URL="+github.URL+"/?api-version=2.0", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=job-secret",
		"GITHUB_ENV="+sh.write("github-env", ""), "ROLE="+minio.RoleARN, "PATH="+filepath.Dir(credfresh(t))+":"+os.Getenv("PATH"))

	w.step(`credfresh serve --aws-role "$ROLE" --github-oidc --env-file "$GITHUB_ENV" --detach >pid`).finish(0)
	pid, err := strconv.Atoi(strings.TrimSpace(w.read("pid")))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, syscall.Kill(pid, syscall.SIGTERM)) })
	return w
}

// step starts a script with the variables that earlier steps have added.
func (w *workflow) step(script string) *job {
	return w.with(strings.FieldsFunc(w.read("github-env"), func(r rune) bool { return r == '\n' })...).start("sh", "-ec", script)
}

func TestTheStepsOfAJobShareARoleThatOutlastsItsKeys(t *testing.T) {
	sh, minio := deployment(t, 3*keyLife)
	w := serveWorkflow(t, sh, minio, 2*keyLife)
	w.step("tofu plan -out plan").finish(0)
	assert.Contains(t, w.step("tofu apply -no-color plan").finish(0), "Resources: 2 added")
	assert.Greater(t, w.tokens.Load(), int32(1))
	assertSavedAndUnlocked(t, sh, minio)
}

func TestAStepSavesItsStateBeforeTheJobsLoginEnds(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{"on the endpoint": "--aws", "on its own role": `--aws-role "$ROLE" --github-oidc`} {
		t.Run(name, func(t *testing.T) {
			sh, minio := deployment(t, time.Hour)
			w := serveWorkflow(t, sh, minio, 40*time.Second)
			w.step("tofu plan -out plan").finish(0)
			j := w.step("credfresh exec " + flags + " --stop-before 15s -- tofu apply -no-color plan")
			j.await("Provisioning with")
			w.ended.Store(true)
			assert.Contains(t, j.finish(77), "stopped tofu early")
			assertSavedAndUnlocked(t, sh, minio)
		})
	}
}

// GitLab gives a job one token, and MinIO's keys last no longer than that.
func TestTheGitLabRecipeSavesItsStateBeforeItsOnlyTokenEnds(t *testing.T) {
	sh, minio := deployment(t, time.Hour)
	token, err := minio.Issuer.Token(30 * time.Second)
	require.NoError(t, err)
	out := sh.with("OIDC_TOKEN="+token, "ROLE="+minio.RoleARN, "PATH="+filepath.Dir(credfresh(t))+":"+os.Getenv("PATH")).start("sh", "-c",
		`credfresh exec --aws-role "$ROLE" --oidc-command 'printenv OIDC_TOKEN' --stop-before 9s -- tofu apply -auto-approve`).finish(77)
	assert.Contains(t, out, "stopped tofu early")
	assert.NotContains(t, out, token)
	assertSavedAndUnlocked(t, sh, minio)
}
