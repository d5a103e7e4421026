package fakegoogle

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// A File is the fields of a credentials file.
type File map[string]any

// With returns a copy of f with one more field.
func (f File) With(name string, value any) File {
	f = maps.Clone(f)
	f[name] = value
	return f
}

// JSON returns f as gcloud would write it.
func (f File) JSON() []byte { return must(json.MarshalIndent(f, "", "  ")) }

// Save writes f to a new folder and returns its path.
func (f File) Save(tb testing.TB) string {
	return Write(tb, filepath.Join(tb.TempDir(), "credentials.json"), f.JSON())
}

// Write replaces the file at path, and returns path.
func Write(tb testing.TB, path string, data []byte) string {
	tb.Helper()
	for _, err := range []error{os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".new", data, 0o600), os.Rename(path+".new", path)} {
		if err != nil {
			tb.Fatal(err)
		}
	}
	return path
}

// User logs a user in, as "gcloud auth application-default login" does.
func (c *Cloud) User(email string) File {
	c.mu.Lock()
	defer c.mu.Unlock()
	return File{
		"type": "authorized_user", "account": "", "client_id": "gcloud", "client_secret": c.secret("client"),
		"refresh_token": c.logIn(email), "token_uri": c.URL + "/token", "universe_domain": "googleapis.com",
	}
}

// WorkforceUser logs in a member of a workforce pool.
func (c *Cloud) WorkforceUser(name string) File {
	file := c.User(name).With("type", "external_account_authorized_user").With("token_url", c.URL+"/v1/oauthtoken")
	delete(file, "token_uri")
	file["token_info_url"] = c.URL + "/v1/introspect"
	return file.With("audience", "//iam.googleapis.com/locations/global/workforcePools/staff/providers/idp")
}

func (c *Cloud) logIn(user string) string {
	token := c.secret("refresh")
	c.logins[token] = user
	return token
}

// Key returns a key of a service account.
func (c *Cloud) Key(email string) File {
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(privateKey()))})
	return File{
		"type": "service_account", "project_id": Project, "client_email": email,
		"private_key_id": "1", "private_key": string(key), "token_uri": c.URL + "/token",
	}
}

// Federation returns a workload identity whose assertion is in the file at path.
func (c *Cloud) Federation(path string) File {
	return File{
		"type":      "external_account",
		"audience":  "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/idp",
		"token_url": c.URL + "/v1/token", "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
		"credential_source": File{"file": path},
	}
}

// Impersonation returns a file in which source acts as a service account.
func (c *Cloud) Impersonation(source File, email string) File {
	return File{"type": "impersonated_service_account", "source_credentials": source, "service_account_impersonation_url": c.ImpersonationURL(email)}
}

// ImpersonationURL is where a service account's access tokens come from.
func (c *Cloud) ImpersonationURL(email string) string {
	return c.URL + "/v1/projects/-/serviceAccounts/" + email + ":generateAccessToken"
}

// Assertion returns an identity provider's token for a workload.
func Assertion(subject string, lifetime time.Duration) []byte {
	return []byte(sign(jwt.MapClaims{"sub": subject, "exp": time.Now().Add(lifetime).Unix()}))
}

var (
	signingSecret = []byte("only for tests")
	privateKey    = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 1024)) }) // small, to be quick
)

func publicKey(*jwt.Token) (any, error) { return privateKey().Public(), nil }

func sign(claims jwt.MapClaims) string {
	return must(jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(signingSecret))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Isolate hides the machine's Google credentials from this process, and points
// it at a metadata server on loopback where nothing listens. It is for TestMain.
func Isolate() {
	for name, value := range map[string]string{
		"GOOGLE_APPLICATION_CREDENTIALS": "", "GOOGLE_CLOUD_QUOTA_PROJECT": "", "CLOUDSDK_CONFIG": "",
		"HOME": os.DevNull, "APPDATA": os.DevNull,
		"GCE_METADATA_HOST": "127.0.0.1:1", "GCE_METADATA_IP": "127.0.0.1:1", "GCE_METADATA_ROOT": "127.0.0.1:1",
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
}
