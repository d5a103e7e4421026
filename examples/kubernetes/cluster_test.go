package kubernetes_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

const lifetime = 5 * time.Second

// A cluster is a real kube-apiserver and etcd, which trust a mock OIDC issuer.
type cluster struct {
	host, issuerURL string
	ca              []byte
	key             *rsa.PrivateKey
}

func startCluster(t *testing.T) *cluster {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	mux := http.NewServeMux()
	issuer := httptest.NewTLSServer(mux)
	t.Cleanup(issuer.Close)
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"issuer":%q,"jwks_uri":%q}`, issuer.URL, issuer.URL+"/keys")
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys":[{"kty":"RSA","alg":"RS256","e":"AQAB","n":%q}]}`, base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
	})

	// The issuer's certificate is for 127.0.0.1, so it serves for everything.
	dir, addr := t.TempDir(), interop.FreeAddr(t)
	c := &cluster{"https://" + addr, issuer.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), key}
	der, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certFile, keyFile := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	require.NoError(t, os.WriteFile(certFile, c.ca, 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600))

	start := func(name string, args ...string) {
		cmd := exec.Command(interop.Program(t, name), args...)
		cmd.Env = interop.Env(t)
		interop.Start(t, cmd)
	}
	etcd := interop.FreeAddr(t)
	start("etcd", "--data-dir", filepath.Join(dir, "etcd"), "--listen-client-urls", "http://"+etcd,
		"--advertise-client-urls", "http://"+etcd, "--listen-peer-urls", "http://"+interop.FreeAddr(t))
	interop.WaitListening(t, etcd)
	_, port, _ := net.SplitHostPort(addr)
	start("kube-apiserver", "--etcd-servers", "http://"+etcd, "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1",
		"--secure-port", port, "--endpoint-reconciler-type", "none", "--watch-cache=false", // this etcd is too old for that cache
		"--tls-cert-file", certFile, "--tls-private-key-file", keyFile, "--service-cluster-ip-range", "10.0.0.0/24",
		"--service-account-issuer", c.host, "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile,
		"--oidc-issuer-url", issuer.URL, "--oidc-client-id", "kube", "--oidc-ca-file", certFile)

	config := c.config()
	config.BearerToken, err = c.sign("setup", time.Now().Add(time.Hour))
	require.NoError(t, err)
	client, err := rest.HTTPClientFor(config)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		resp, err := client.Get(c.host + "/api/v1/namespaces/default")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	}, 3*time.Minute, 100*time.Millisecond, "kube-apiserver did not start")
	return c
}

func (c *cluster) config() *rest.Config {
	return &rest.Config{Host: c.host, TLSClientConfig: rest.TLSClientConfig{CAData: c.ca}, QPS: -1}
}

func (c *cluster) sign(id string, expiry time.Time) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
		"iss": c.issuerURL, "aud": "kube", "sub": "job", "jti": id, "exp": expiry.Unix() + 1,
	}).SignedString(c.key)
}

// A login gives the cluster's tokens. The server cannot revoke one, so revoke
// spoils the next that is issued, and the server refuses that from the start.
type login struct {
	*tokentest.Issuer
	cluster *cluster
	spoil   atomic.Bool
}

func (c *cluster) newLogin() *login {
	return &login{Issuer: tokentest.NewIssuer(tokentest.Script{Lifetime: lifetime}), cluster: c}
}

func (l *login) revoke() { l.spoil.Store(true) }

func (l *login) Token(ctx context.Context) (tokensource.Token[string], error) {
	token, err := l.Issuer.Token(ctx)
	if err != nil {
		return token, err
	}
	if token.Value, err = l.cluster.sign(token.Value, token.Expiry); l.spoil.Swap(false) {
		token.Value += "AAAA"
	}
	return token, err
}
