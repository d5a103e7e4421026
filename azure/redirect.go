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

// withoutRedirects returns a transport like base on which no request that may
// carry a secret follows a redirect. An *http.Client stays one, since
// azidentity takes nothing else on Service Fabric.
func withoutRedirects(base policy.Transporter) policy.Transporter {
	if base == nil {
		base = defaultClient
	}
	if client, ok := base.(*http.Client); ok {
		return issuer.WithoutRedirects(client)
	}
	return oneShotBodies{base}
}

// oneShotBodies keeps a client that is hidden in a transport from sending a
// body on, by giving it no way to read the body again.
type oneShotBodies struct{ base policy.Transporter }

func (t oneShotBodies) Do(req *http.Request) (*http.Response, error) {
	req = req.WithContext(req.Context())
	req.GetBody = nil
	return t.base.Do(req)
}
