package vaultserver_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop/vaultserver"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tlsauth"
	"github.com/credfresh/credfresh/tokensource/vault"
)

func newClient(cred *vault.Credential, base *http.Transport) (*http.Client, io.Closer) {
	certs := tokensource.New(vault.Issue[*tls.Certificate](cred, "pki/issue/app", map[string]any{
		"common_name": "billing.example.com",
	}))
	return &http.Client{Transport: tlsauth.NewTransport(certs, base)}, certs
}

// An expiryChecker looks at the certificate of each request, and not only of each connection.
type expiryChecker struct {
	*httptest.Server
	serials sync.Map
	refused atomic.Int32
}

func newExpiryChecker(t *testing.T, authority string) *expiryChecker {
	c, roots := new(expiryChecker), x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(authority)))
	c.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		cert := req.TLS.PeerCertificates[0]
		c.serials.Store(cert.SerialNumber.String(), true)
		if time.Now().After(cert.NotAfter) || req.ProtoMajor != 2 {
			c.refused.Add(1)
			w.WriteHeader(http.StatusForbidden) // which earns no replay
		}
		time.Sleep(20 * time.Millisecond) // so that the connection is never idle
	}))
	c.EnableHTTP2, c.TLS = true, &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: roots}
	c.StartTLS()
	t.Cleanup(c.Close)
	return c
}

func (c *expiryChecker) base() *http.Transport { return c.Client().Transport.(*http.Transport) }

func (c *expiryChecker) load(client *http.Client, d time.Duration) (count int, failures []error) {
	return keepBusy(d, 0, func() error {
		resp, err := client.Get(c.URL) //nolint:noctx // the server always answers
		if err == nil && resp.Body.Close() == nil && resp.StatusCode != http.StatusOK {
			err = errors.New(resp.Status)
		}
		return err
	})
}

func TestABusyHTTP2ClientLosesNoRequestOnCertificatesFromVault(t *testing.T) {
	t.Parallel()
	const life = 8 * time.Second
	server := vaultserver.Start(t, ttl, maxTTL)
	server.Write("sys/mounts/pki", `{"type":"pki"}`)
	authority, _ := server.Write("pki/root/generate/internal", `{"common_name":"example.com","key_type":"ec"}`).Data["certificate"].(string)
	server.Write("pki/roles/app", `{"allow_any_name":true,"key_type":"ec","ttl":"`+life.String()+`"}`)
	cred := vault.NewCredential(server.Client(), server.AppRole, quiet)
	defer cred.Close()

	var comparison sync.WaitGroup
	defer comparison.Wait()
	usual := newExpiryChecker(t, authority)
	comparison.Go(func() {
		certs := tokensource.New(vault.Issue[*tls.Certificate](cred, "pki/issue/app", map[string]any{"common_name": "usual.example.com"}), quiet)
		defer certs.Close()
		usual.base().TLSClientConfig.GetClientCertificate = func(info *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			token, err := certs.Token(info.Context())
			return token.Value, err
		}
		count, failures := usual.load(usual.Client(), 3*life)
		t.Logf("GetClientCertificate: %d of %d requests failed", len(failures), count)
		assert.NotEmpty(t, failures, "the server is to notice an expired certificate")
	})

	checker := newExpiryChecker(t, authority)
	client, certs := newClient(cred, checker.base())
	defer certs.Close()
	count, failures := checker.load(client, 3*life)
	serials := 0
	for range checker.serials.Range {
		serials++
	}
	t.Logf("tlsauth: %d of %d requests failed, on %d certificates", len(failures), count, serials)
	assert.Empty(t, failures)
	assert.Zero(t, checker.refused.Load())
	assert.GreaterOrEqual(t, serials, 3)
	assert.LessOrEqual(t, serials, 8)
}
