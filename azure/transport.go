package azure

import (
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/credfresh/credfresh/internal/issuer"
)

// defaultClient has the settings of azcore's own, which cannot be reached to
// stop it following redirects.
var defaultClient = &http.Client{Transport: &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
	TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12, Renegotiation: tls.RenegotiateFreelyAsClient},
	TLSHandshakeTimeout: 10 * time.Second,
	IdleConnTimeout:     90 * time.Second,
	MaxIdleConnsPerHost: 10,
	ForceAttemptHTTP2:   true,
	HTTP2:               &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
}}

// An issuerTransport gives azidentity's requests the guards of [issuer.Client]:
// none that may carry a secret follows a redirect, and replies are limited in size.
type issuerTransport struct{ base policy.Transporter }

func newIssuerTransport(base policy.Transporter) issuerTransport {
	if base == nil {
		base = defaultClient
	}
	if client, ok := base.(*http.Client); ok {
		base = issuer.WithoutRedirects(client)
	}
	return issuerTransport{base}
}

func (t issuerTransport) Do(req *http.Request) (*http.Response, error) {
	if _, guarded := t.base.(*http.Client); !guarded {
		// A client that is hidden in a transport cannot send on a body that it cannot read again.
		req = req.WithContext(req.Context())
		req.GetBody = nil
	}
	resp, err := t.base.Do(req)
	if err == nil {
		issuer.Limit(resp)
	}
	return resp, err
}
