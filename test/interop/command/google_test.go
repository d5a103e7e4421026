//go:build unix

package command_test

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
	"github.com/credfresh/credfresh/test/interop"
)

// quietGCloud keeps gcloud from calling anybody of its own accord.
var quietGCloud = []string{
	"CLOUDSDK_CORE_CHECK_GCE_METADATA=false", "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING=true",
	"CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK=true", "CLOUDSDK_SURVEY_DISABLE_PROMPTS=true",
}

// onFakeGoogle returns a shell in which ann has Application Default Credentials.
func onFakeGoogle(t *testing.T) (*shell, *fakegoogle.Cloud) {
	cloud := fakegoogle.New(keyLife).Listen(t)
	return newShell(t, quietGCloud...).with("GOOGLE_APPLICATION_CREDENTIALS=" + cloud.User("ann").With("quota_project_id", "billed").Save(t)), cloud
}

func execGoogle(t *testing.T, program ...string) []string {
	return append([]string{credfresh(t), "exec", "--google", "--"}, program...)
}

// slowListing lists a bucket a second, named after the caller, until the token
// that asked for the first page has expired.
func slowListing(t *testing.T, cloud *fakegoogle.Cloud) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		grant, live := cloud.Admit(req.Header.Get("Authorization"))
		if !live {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		name, next := "last-of-"+grant.Principal, cmp.Or(req.FormValue("pageToken"), grant.Expiry.Format(time.RFC3339Nano))
		if end, _ := time.Parse(time.RFC3339Nano, next); time.Now().Before(end) {
			name = "more"
			time.Sleep(time.Second)
		} else {
			next = ""
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"items":[{"name":%q}],"nextPageToken":%q}`, name, next)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/storage/v1/"
}

func TestGCloudOutlivesItsTokensAndLearnsWhenTheLoginEnds(t *testing.T) {
	interop.Program(t, "gcloud")
	t.Parallel()
	sh, cloud := onFakeGoogle(t)

	// gcloud's own configuration names another token, which must not win.
	sh = sh.with("CLOUDSDK_CONFIG="+sh.path("gcloud"), "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE="+slowListing(t, cloud))
	fakegoogle.Write(t, sh.path("gcloud/configurations/config_default"), []byte("[auth]\naccess_token_file = "+sh.write("other", "other")+"\n"))

	j := sh.start(execGoogle(t, "sh", "-ec", fmt.Sprintf(`
		list() { gcloud storage buckets list --project project --format='value(name)'; }
		list; echo ready
		until [ -e ended ]; do sleep 0.1; done; sleep %v; list`, keyLife.Seconds()))...)
	j.await("ready")
	cloud.EndLogins()
	sh.write("ended", "")

	out := j.finish(77)
	assert.Contains(t, out, "more\nlast-of-ann\n")
	assert.Regexp(t, `ERROR: \(gcloud.*credfresh: .*gcloud auth application-default login`, out)
	assert.NotContains(t, out, fakegoogle.Marker)
}

const pythonPoller = `
import logging, sys, time
import google.auth
from google.auth.transport.requests import AuthorizedSession

logging.basicConfig()
credentials, _ = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
session, tokens = AuthorizedSession(credentials), set()
while True:
    reply = session.get(sys.argv[1])
    reply.raise_for_status()
    assert reply.json()["labels"] == {"caller": "ann", "quota": "billed"}, reply.text
    tokens.add(credentials.token)
    print("tokens used:", len(tokens), flush=True)
    time.sleep(0.3)
`

func TestPythonsGoogleAuthOutlivesItsTokensAndLearnsWhenTheLoginEnds(t *testing.T) {
	python := interop.Program(t, "python-google-auth")
	t.Parallel()
	sh, cloud := onFakeGoogle(t)
	j := sh.start(execGoogle(t, python, "-c", pythonPoller, cloud.URL+"/storage/v1/b/reports")...)
	j.await("tokens used: 4") // by when the first has expired
	cloud.EndLogins()

	out := j.finish(77)
	assert.Regexp(t, `OAuthError: .*credfresh: .*gcloud auth application-default login`, out)
	assert.NotContains(t, out, "ERROR:google")
	assert.NotContains(t, out, fakegoogle.Marker)
}

func TestTheGoogleProviderReadsABucketAfterItsFirstTokenHasExpired(t *testing.T) {
	mirror := providerMirror(t)
	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }) {
		t.Skip("this provider asks Google who it is, whatever its endpoints; run the test under .ci/loopback")
	}
	fence := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		assert.Equal(t, "openidconnect.googleapis.com:443", req.Host, "the provider tried to leave loopback")
		w.WriteHeader(http.StatusForbidden)
	}))
	defer fence.Close()

	sh, cloud := onFakeGoogle(t)
	sh = withProvider(sh, mirror, "google", fmt.Sprintf(`
provider "google" {
  project                 = %[1]q
  compute_custom_endpoint = "%[2]s/compute/v1/"
  storage_custom_endpoint = "%[2]s/storage/v1/"
}
data "google_storage_bucket" "early" {
  project = %[1]q
  name    = "early"
}
resource "terraform_data" "later" {
  depends_on = [terraform_data.pause]
  input      = "late"
}
data "google_storage_bucket" "late" {
  project = %[1]q
  name    = terraform_data.later.output
}
output "callers" {
  value = "${data.google_storage_bucket.early.effective_labels.caller} then ${data.google_storage_bucket.late.effective_labels.caller}"
}`, fakegoogle.Project, cloud.URL))

	out := sh.with("HTTPS_PROXY=" + fence.URL).run(execGoogle(t, apply...)...)
	assert.Contains(t, out, `callers = "ann then ann"`)
}
