// Package azure_test runs each case through plain azidentity and through
// credfresh, and fails if azidentity gets further or as somebody else. It
// imports nothing that the root module does not require, so it also runs at the
// floors.
package azure_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"math/big"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/golang-jwt/jwt/v5"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
)

const (
	tenant = fakecloud.TenantID
	client = fakecloud.ClientID
)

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

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A world answers every request in memory, whatever its host.
type world struct {
	*testing.T
	cloud *fakecloud.Cloud

	mu     sync.Mutex // covers the rest
	target func(*http.Request) bool
	fault  answer
	left   int // how many more of target's requests meet the fault
}

// An answer stands in for a server's. healthy gives the real one.
type answer func(req *http.Request, healthy http.RoundTripper) (*http.Response, error)

func newWorld(t *testing.T) *world {
	w := &world{T: t, cloud: fakecloud.New(fakecloud.Options{})}
	w.cloud.Handle("POST /pipelines", http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(out, `{"oidcToken":%q}`, w.cloud.Issuer.Assertion(5*time.Minute))
	}))
	w.cloud.Handle("GET /metadata/identity/oauth2/token", http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
		token, expiry := w.cloud.Issuer.Token(req.FormValue("resource") + " as " + req.FormValue("client_id"))
		fmt.Fprintf(out, `{"access_token":%q,"expires_on":"%d","token_type":"Bearer"}`, token, expiry.Unix())
	}))
	return w
}

// inject gives the next n requests that target picks to fault.
func (w *world) inject(target func(*http.Request) bool, fault answer, n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.target, w.fault, w.left = target, fault, n
}

func (w *world) RoundTrip(req *http.Request) (*http.Response, error) {
	w.mu.Lock()
	fault := w.fault
	if w.left > 0 && w.target(req) {
		w.left--
	} else {
		fault = nil
	}
	w.mu.Unlock()
	if fault != nil {
		return fault(req, w.cloud)
	}
	return w.cloud.RoundTrip(req)
}

func (w *world) options() azcore.ClientOptions {
	return azcore.ClientOptions{Transport: &http.Client{Transport: w}}
}

func (w *world) file(content string) string {
	path := filepath.Join(w.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		w.Fatal(err)
	}
	return path
}

func (w *world) setenv(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		w.Setenv(pairs[i], pairs[i+1])
	}
}

func reply(status int, body string, header ...string) answer {
	return func(req *http.Request, _ http.RoundTripper) (*http.Response, error) {
		resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: req}
		for i := 0; i < len(header); i += 2 {
			resp.Header.Add(header[i], header[i+1])
		}
		return resp, nil
	}
}

var certificate = sync.OnceValues(func() (*x509.Certificate, string) {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return must(x509.ParseCertificate(der)), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
})

// A login sets the variables that both libraries read, and returns azidentity's credential.
type login struct {
	name  string
	plain func(*world) (azcore.TokenCredential, error)
}

func fromEnvironment(w *world, pairs ...string) (azcore.TokenCredential, error) {
	w.setenv(append([]string{"AZURE_TENANT_ID", tenant, "AZURE_CLIENT_ID", client}, pairs...)...)
	return azidentity.NewEnvironmentCredential(&azidentity.EnvironmentCredentialOptions{ClientOptions: w.options(), DisableInstanceDiscovery: true})
}

const identityURL = fakecloud.MemoryURL + "/metadata/identity/oauth2/token"

var logins = []login{
	{"secret", func(w *world) (azcore.TokenCredential, error) {
		return fromEnvironment(w, "AZURE_CLIENT_SECRET", fakecloud.ClientSecret)
	}},
	{"certificate", func(w *world) (azcore.TokenCredential, error) {
		cert, text := certificate()
		w.cloud.Issuer.TrustCertificate(cert)
		return fromEnvironment(w, "AZURE_CLIENT_CERTIFICATE_PATH", w.file(text))
	}},
	{"workload identity", func(w *world) (azcore.TokenCredential, error) {
		w.setenv("AZURE_TENANT_ID", tenant, "AZURE_CLIENT_ID", client, "AZURE_FEDERATED_TOKEN_FILE", w.file(w.cloud.Issuer.Assertion(24*time.Hour)))
		return azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{ClientOptions: w.options(), DisableInstanceDiscovery: true})
	}},
	{"pipelines", func(w *world) (azcore.TokenCredential, error) {
		w.setenv("AZURE_TENANT_ID", tenant, "AZURE_CLIENT_ID", client, "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "connection",
			"SYSTEM_OIDCREQUESTURI", fakecloud.MemoryURL+"/pipelines", "SYSTEM_ACCESSTOKEN", "job-token")
		return azidentity.NewAzurePipelinesCredential(tenant, client, "connection", "job-token",
			&azidentity.AzurePipelinesCredentialOptions{ClientOptions: w.options(), DisableInstanceDiscovery: true})
	}},
	{"App Service", func(w *world) (azcore.TokenCredential, error) {
		w.setenv("IDENTITY_ENDPOINT", identityURL, "IDENTITY_HEADER", "header")
		return azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{ClientOptions: w.options()})
	}},
	{"virtual machine", func(w *world) (azcore.TokenCredential, error) {
		w.setenv("ARM_USE_MSI", "true", "AZURE_CLIENT_ID", client)
		return azidentity.NewManagedIdentityCredential(&azidentity.ManagedIdentityCredentialOptions{ClientOptions: w.options(), ID: azidentity.ClientID(client)})
	}},
}

// ours makes each kind of Credential that can take plain's place.
var ours = map[string]func(w *world, plain azcore.TokenCredential) (*azure.Credential, error){
	"Wrap": func(_ *world, plain azcore.TokenCredential) (*azure.Credential, error) { return azure.Wrap(plain), nil },
	"NewCredential": func(w *world, _ azcore.TokenCredential) (*azure.Credential, error) {
		config, err := azure.ConfigFromEnv()
		if err != nil {
			return nil, err
		}
		config.ClientOptions.Transport, config.DisableInstanceDiscovery = w.options().Transport, true
		return azure.NewCredential(config)
	},
}

// whose returns the tenant, application and audience of a token.
func whose(token string) string {
	claims := jwt.MapClaims{}
	if _, _, err := jwt.NewParser().ParseUnverified(token, claims); err != nil {
		panic(err)
	}
	return fmt.Sprint(claims["tid"], " ", claims["appid"], " ", claims["aud"])
}
