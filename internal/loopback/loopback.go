// Package loopback tells which URLs stay on this machine, where a secret may
// travel without TLS.
package loopback

import (
	"net/netip"
	"net/url"
	"strings"
)

// Is reports whether u's host is localhost or a loopback address. It resolves
// no name.
func Is(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	return addr.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
}

// Private reports whether a request to u is hidden from the network.
func Private(u *url.URL) bool { return u.Scheme == "https" || Is(u) }
