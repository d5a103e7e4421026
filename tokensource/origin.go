package tokensource

import (
	"net/http"
	"net/url"
	"strings"
)

// atFirstOrigin reports whether req goes to the scheme, host and port at which
// its chain of redirects began. http.Client drops the Authorization header on
// the way to another host, and a RoundTripper must not put it back.
func atFirstOrigin(req *http.Request) bool {
	first := req
	for first.Response != nil {
		if first = first.Response.Request; first == nil {
			return false
		}
	}
	a, b := first.URL, req.URL
	return a == b || a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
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
