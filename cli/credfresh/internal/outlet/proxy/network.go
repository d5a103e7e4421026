package proxy

import (
	"errors"
	"net"
	"net/http"
	"time"
)

// A network sends requests as they are, and marks its errors.
type network struct {
	usual    *http.Transport
	upgrades *http.Transport // HTTP/2 has none
}

func newNetwork() network {
	newTransport := func(http2 bool) *http.Transport {
		return &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second, ExpectContinueTimeout: time.Second, IdleConnTimeout: 90 * time.Second,
			MaxIdleConnsPerHost: 256, ForceAttemptHTTP2: http2, DisableCompression: true,
		}
	}
	return network{newTransport(true), newTransport(false)}
}

func (n network) RoundTrip(req *http.Request) (*http.Response, error) {
	transport := n.usual
	if req.Header["Upgrade"] != nil {
		transport = n.upgrades
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, &networkError{err}
	}
	return resp, nil
}

func (n network) close() {
	n.usual.CloseIdleConnections()
	n.upgrades.CloseIdleConnections()
}

// authorized marks the errors that come from the credential, and not from the network.
type authorized struct{ http.RoundTripper }

func (a authorized) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := a.RoundTripper.RoundTrip(req)
	if err != nil && !errors.As(err, new(*networkError)) {
		err = &credentialError{err}
	}
	return resp, err
}

type (
	networkError    struct{ error }
	credentialError struct{ error }
)
