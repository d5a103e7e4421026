package minioserver

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const clientID = "credfresh"

// An Issuer is the OpenID identity provider that a [Server] trusts. MinIO's
// keys last as long as the token that they were exchanged for.
type Issuer struct {
	url string
	key *rsa.PrivateKey

	stop    func()
	stopped chan struct{}
	writers sync.WaitGroup
}

func startIssuer(tb testing.TB) *Issuer {
	tb.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(tb, err)
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	tb.Cleanup(server.Close)
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"issuer":%q,"jwks_uri":%q}`, server.URL, server.URL+"/keys")
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"RSA","use":"sig","alg":"RS256","kid":"1","e":"AQAB","n":%q}]}`,
			base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
	})
	i := &Issuer{url: server.URL, key: key, stopped: make(chan struct{})}
	i.stop = sync.OnceFunc(func() { close(i.stopped) })
	return i
}

// Token returns a web identity token that lasts for life, rounded up to a whole second.
func (i *Issuer) Token(life time.Duration) (string, error) {
	token := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
		"iss": i.url, "aud": clientID, "sub": "job", "exp": time.Now().Add(life).Unix() + 1,
	})
	token.Header["kid"] = "1"
	return token.SignedString(i.key)
}

// TokenFile returns the path of a file in which the Issuer keeps a new token
// that lasts for life, as a kubelet does, until [Issuer.Stop].
func (i *Issuer) TokenFile(tb testing.TB, life time.Duration) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "token")
	write := func() error {
		token, err := i.Token(life)
		if err != nil {
			return err
		}
		if err := os.WriteFile(path+".new", []byte(token), 0o600); err != nil {
			return err
		}
		return os.Rename(path+".new", path)
	}
	require.NoError(tb, write())
	tb.Cleanup(i.Stop)
	i.writers.Go(func() {
		for {
			select {
			case <-i.stopped:
				return
			case <-time.After(250 * time.Millisecond):
				assert.NoError(tb, write())
			}
		}
	})
	return path
}

// Stop ends the renewal of token files, which ends the login.
func (i *Issuer) Stop() {
	i.stop()
	i.writers.Wait()
}
