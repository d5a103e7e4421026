package roundtrip

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/credfresh/credfresh/internal/loopback"
)

// AtFirstOrigin reports whether req, and every redirect that led to it, stays at
// the scheme, host and port where the chain began. Once a chain has left, another
// host has chosen the request, and it must not get the credential.
func AtFirstOrigin(req *http.Request) bool {
	for req.Response != nil {
		before := req.Response.Request
		if before == nil || !SameOrigin(before.URL, req.URL) {
			return false
		}
		req = before
	}
	return true
}

// SameOrigin reports whether two URLs have one scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

func port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	default:
		return "80"
	}
}

// CheckPrivate fails if others on the network could read req. credential is what it would carry.
func CheckPrivate(req *http.Request, credential string) error {
	if loopback.Private(req.URL) {
		return nil
	}
	return fmt.Errorf("will not send %s to %s over plain HTTP; use https or set Transport.AllowHTTP", credential, req.URL.Host)
}
