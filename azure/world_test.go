package azure_test

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

// armRequest is what a Resource Manager client asks its credential for.
var armRequest = policy.TokenRequestOptions{Scopes: []string{"https://management.core.windows.net//.default"}, EnableCAE: true}

// marker is shaped like a token, and must show in no output.
const marker = "Zq8Q~k3Vb7Xn2Lp9Rt4Wy6Hd1Fs5Jm0Gc"

// TestMain clears the variables that would log the tests in as somebody.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		for _, prefix := range []string{"ARM_", "AZURE", "ACTIONS_ID_", "SYSTEM_", "IDENTITY_", "MSI_", "IMDS_"} {
			if strings.HasPrefix(name, prefix) {
				_ = os.Unsetenv(name)
			}
		}
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

// A world is a fake cloud in virtual time. Every request stays in memory.
type world struct {
	*testing.T
	*fakecloud.Cloud
	start time.Time
}

// inWorld runs test with one-hour tokens and a create that takes three hours.
func inWorld(t *testing.T, test func(*world)) {
	inWorldWith(t, fakecloud.Options{OperationTime: 3 * time.Hour}, test)
}

func inWorldWith(t *testing.T, options fakecloud.Options, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		options.PollInterval = 45 * time.Second
		test(&world{t, fakecloud.New(options), time.Now()})
	})
}

func (w *world) clientOptions() azcore.ClientOptions { return azcore.ClientOptions{Transport: w.Cloud} }

// config returns a Config that lacks only its proof.
func (w *world) config() azure.Config {
	return azure.Config{
		TenantID: fakecloud.TenantID, ClientID: fakecloud.ClientID,
		ClientOptions: w.clientOptions(), DisableInstanceDiscovery: true,
	}
}

func (w *world) login(config azure.Config, options ...tokensource.Option) *azure.Credential {
	cred, err := azure.NewCredential(config, options...)
	require.NoError(w, err)
	return w.closing(cred)
}

func (w *world) closing(cred *azure.Credential) *azure.Credential {
	w.Cleanup(func() { require.NoError(w, cred.Close()) })
	return cred
}

func (w *world) secretLogin(options ...tokensource.Option) *azure.Credential {
	config := w.config()
	config.ClientSecret = fakecloud.ClientSecret
	return w.login(config, options...)
}

// envLogin logs in as the environment says.
func (w *world) envLogin() *azure.Credential {
	config, err := azure.ConfigFromEnv()
	require.NoError(w, err)
	config.ClientOptions.Transport, config.DisableInstanceDiscovery = w.Cloud, true
	return w.login(config)
}

// plainSecret returns azidentity's own credential.
func (w *world) plainSecret() *azidentity.ClientSecretCredential {
	inner, err := azidentity.NewClientSecretCredential(fakecloud.TenantID, fakecloud.ClientID, fakecloud.ClientSecret,
		&azidentity.ClientSecretCredentialOptions{ClientOptions: w.clientOptions(), DisableInstanceDiscovery: true})
	require.NoError(w, err)
	return inner
}

func (w *world) wrappedSecret(options ...tokensource.Option) *azure.Credential {
	return w.closing(azure.Wrap(w.plainSecret(), options...))
}

// eitherLogin runs test with a Credential from each constructor.
func eitherLogin(t *testing.T, test func(*world, *azure.Credential)) {
	t.Run("Wrap", func(t *testing.T) { inWorld(t, func(w *world) { test(w, w.wrappedSecret()) }) })
	t.Run("NewCredential", func(t *testing.T) { inWorld(t, func(w *world) { test(w, w.secretLogin()) }) })
}

func (w *world) token(cred azcore.TokenCredential, request policy.TokenRequestOptions) azcore.AccessToken {
	token, err := cred.GetToken(w.Context(), request)
	require.NoError(w, err)
	return token
}

// at does something in the background, that long after the start.
func (w *world) at(d time.Duration, f func()) {
	timer := time.AfterFunc(time.Until(w.start.Add(d)), f)
	w.Cleanup(func() { timer.Stop() })
}

// fetchMinutes returns the minute of each request for a token.
func (w *world) fetchMinutes() []int {
	var minutes []int
	for _, r := range w.Issuer.Requests() {
		minutes = append(minutes, int(r.Time.Sub(w.start).Round(time.Second).Minutes()))
	}
	return minutes
}

func setenv(t testing.TB, env map[string]string) {
	for name, value := range env {
		t.Setenv(name, value)
	}
}

func writeFile(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// A transportFunc answers a client's requests in memory.
type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) Do(req *http.Request) (*http.Response, error) { return f(req) }
