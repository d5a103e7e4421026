// Package azlogin logs the real Azure CLI in to a fake cloud on loopback.
package azlogin

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/test/interop"
)

// az looks for updates on the internet unless this file says that it just did.
const versionCheck = `{"versions":{"azure-cli":{"local":"2.45.0","pypi":"2.45.0"},"core":{"local":"2.45.0","pypi":"2.45.0"}},` +
	`"update_time":"2099-01-01 00:00:00.000000"}`

// The /adfs path keeps MSAL from asking Microsoft about the authority.
const cloudsConfig = `[loopback]
endpoint_resource_manager = %[1]s/
endpoint_active_directory = %[1]s/adfs
endpoint_active_directory_resource_id = %[1]s/
endpoint_active_directory_graph_resource_id = %[1]s/graph/
`

// A Session is one configuration folder of az, which knows only a fake cloud.
type Session struct {
	// Server serves the cloud over TLS until the test ends.
	Server *fakecloud.Server

	// Env is a whole clean environment in which az uses this session, and in
	// which az and Go programs on Linux trust Server.
	Env []string

	az string
}

// New points az at cloud without logging in. Entries in env, such as a TZ, are
// added to the session's environment.
func New(tb testing.TB, cloud *fakecloud.Cloud, env ...string) *Session {
	tb.Helper()
	s := &Session{az: interop.Program(tb, "az"), Server: cloud.ListenTLS()}
	tb.Cleanup(s.Server.Close)

	dir := tb.TempDir()
	for name, content := range map[string]string{
		"ca.pem":            string(s.Server.CertificatePEM()),
		"versionCheck.json": versionCheck,
		"clouds.config":     fmt.Sprintf(cloudsConfig, s.Server.URL),
		"config":            "[cloud]\nname = loopback\n",
	} {
		require.NoError(tb, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	ca := filepath.Join(dir, "ca.pem")
	s.Env = interop.Env(tb, slices.Concat([]string{
		"AZURE_CONFIG_DIR=" + dir, "REQUESTS_CA_BUNDLE=" + ca, "SSL_CERT_FILE=" + ca,
	}, env)...)
	return s
}

// User returns a session that is logged in as a person.
func User(tb testing.TB, cloud *fakecloud.Cloud, env ...string) *Session {
	tb.Helper()
	s := New(tb, cloud, env...)
	s.LogIn(tb)
	return s
}

// LogIn logs in as a person, for the first time or again.
func (s *Session) LogIn(tb testing.TB) {
	tb.Helper()
	s.Run(tb, "login", "--tenant", fakecloud.TenantID, "-u", fakecloud.Username, "-p", fakecloud.Password)
}

// ServicePrincipal returns a session that is logged in with a client secret.
func ServicePrincipal(tb testing.TB, cloud *fakecloud.Cloud, env ...string) *Session {
	tb.Helper()
	s := New(tb, cloud, env...)
	s.Run(tb, "login", "--service-principal", "--tenant", fakecloud.TenantID, "-u", fakecloud.ClientID, "-p", fakecloud.ClientSecret)
	return s
}

// Run runs az, which must succeed, and returns its standard output.
func (s *Session) Run(tb testing.TB, args ...string) string {
	tb.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(tb.Context(), s.az, args...)
	cmd.Env, cmd.Stderr = s.Env, &stderr
	out, err := cmd.Output()
	require.NoError(tb, err, "az %s: %s", args[0], &stderr)
	return string(out)
}

// Setenv puts the session's environment into the test's own process, for code
// that starts az itself. The test cannot then be parallel.
func (s *Session) Setenv(tb testing.TB) {
	tb.Helper()
	for _, entry := range s.Env {
		name, value, _ := strings.Cut(entry, "=")
		tb.Setenv(name, value)
	}
}
