package clitools_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/test/interop"
)

// googleIssuer trades a refresh token for an access token that names it.
type googleIssuer struct {
	issued  atomic.Int64
	refusal atomic.Value // an OAuth error code
}

func (g *googleIssuer) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch code, _ := g.refusal.Load().(string); {
	case req.URL.Path != "/token":
		w.WriteHeader(http.StatusForbidden)
	case code != "":
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error":%q,"error_description":"Refused."}`, code)
	default:
		fmt.Fprintf(w, `{"access_token":"%s-%d","expires_in":3600}`, req.FormValue("refresh_token"), g.issued.Add(1))
	}
}

// confineGCloud sets an environment in which gcloud knows only the server at
// url.
func confineGCloud(t *testing.T, url string) {
	host := strings.TrimPrefix(url, "http://")
	for _, entry := range interop.Env(t,
		"CLOUDSDK_CONFIG="+t.TempDir(), "CLOUDSDK_AUTH_TOKEN_HOST="+url+"/token",
		"CLOUDSDK_CORE_CHECK_GCE_METADATA=false", "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING=true",
		"CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK=true", "CLOUDSDK_SURVEY_DISABLE_PROMPTS=true",
		"GCE_METADATA_ROOT="+host, "GCE_METADATA_HOST="+host, "GCE_METADATA_IP="+host,
	) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

func TestGCloudRenewsAsItsFirstAccount(t *testing.T) {
	gcloud := interop.Program(t, "gcloud")
	issuer := &googleIssuer{}
	server := httptest.NewServer(issuer)
	defer server.Close()
	confineGCloud(t, server.URL)
	logIn := func(user string) {
		out, err := exec.CommandContext(t.Context(), gcloud, "auth", "activate-refresh-token", user+"@example.test", user).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}

	source := cli.GCloud(cli.GCloudOptions{})
	_, err := source.Token(t.Context())
	assertClass(t, err, true, true)
	assert.ErrorContains(t, err, `run "gcloud auth login"`)

	logIn("first")
	first, err := source.Token(t.Context())
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now().Add(time.Hour), first.Expiry, 5*time.Minute)

	logIn("second")
	renewed, err := source.Token(t.Context())
	require.NoError(t, err)
	assert.NotEqual(t, first.Value, renewed.Value)
	assert.Regexp(t, `^first-\d+$`, renewed.Value)

	for code, expired := range map[string]bool{"invalid_grant": true, "invalid_scope": false} {
		issuer.refusal.Store(code)
		_, err = source.Token(t.Context())
		t.Log(err)
		assertClass(t, err, expired, true)
		assert.ErrorContains(t, err, code)
	}
}
