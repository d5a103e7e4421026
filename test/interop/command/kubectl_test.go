//go:build unix

package command_test

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/test/interop"
)

// onFakeAzure returns a shell that logs in to cloud with a client secret, and
// the cloud's address.
func onFakeAzure(t *testing.T, cloud *fakecloud.Cloud) (*shell, string) {
	if runtime.GOOS == "darwin" {
		t.Skip("Go ignores SSL_CERT_FILE here, so the fake cloud is not trusted")
	}
	server := cloud.ListenTLS()
	t.Cleanup(server.Close)
	sh := newShell(t, "AZURE_AUTHORITY_HOST="+server.URL,
		"ARM_TENANT_ID="+fakecloud.TenantID, "ARM_CLIENT_ID="+fakecloud.ClientID, "ARM_CLIENT_SECRET="+fakecloud.ClientSecret)
	return sh.with("SSL_CERT_FILE=" + sh.write("ca.pem", string(server.CertificatePEM()))), server.URL
}

func answer(body string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	})
}

// kubeconfig returns one with a single cluster, and a user whose settings are the given YAML.
func kubeconfig(server, authority, user string) string {
	return fmt.Sprintf(`
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %s}}]
users:
- name: test
  user:
    %s`, server, authority, strings.ReplaceAll(user, "\n", "\n    "))
}

func TestKubectlAuthenticatesThroughExecCredential(t *testing.T) {
	t.Parallel()
	kubectl := interop.Program(t, "kubectl")
	cloud := fakecloud.New(fakecloud.Options{})
	cloud.Handle("GET /api/v1/namespaces", cloud.ARM.Protect(answer(`{"kind":"NamespaceList"}`)))
	sh, url := onFakeAzure(t, cloud)
	get := func(version string) *job {
		config := sh.write("kubeconfig", kubeconfig(url, "ca.pem", fmt.Sprintf(`exec:
  apiVersion: client.authentication.k8s.io/%s
  command: %q
  args: [token, --azure, --cache, --format, exec-credential]
  interactiveMode: Never
`, version, credfresh(t))))
		return sh.start(kubectl, "--kubeconfig", config, "get", "--raw", "/api/v1/namespaces")
	}

	for range 2 {
		assert.Contains(t, get("v1").finish(0), "NamespaceList")
	}
	assert.Len(t, cloud.Issuer.Requests(), 1, "the second run should use the cache")
	assert.Contains(t, get("v1beta1").finish(0), "NamespaceList")
	assert.Zero(t, cloud.ARM.Refusals())
}
