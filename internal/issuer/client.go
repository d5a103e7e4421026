// Package issuer is the one way to talk to an issuer of tokens.
//
// A [Client] follows no redirect with a secret, uses no plain HTTP beyond
// loopback, and reads only so much of a [Reply]. A reply that brought no token
// gives an [Error], which holds the issuer's reason, masked, and knows its kind by
// the rules of [tokensource.IssuerError].
package issuer

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/credfresh/credfresh/internal/loopback"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// A Client sends requests to an issuer. The zero value is ready.
type Client struct {
	HTTP      *http.Client // by default [http.DefaultClient]
	AllowHTTP bool         // lets secrets travel over plain HTTP beyond loopback
	Limit     int          // of a reply, in bytes; by default [DefaultLimit]
	Name      string       // what errors call the issuer; by default "the issuer"

	// Cause, if it is set, gives each Error a form that an SDK's users look for with [errors.As].
	Cause func(*Error) error
}

// Do sends req, and returns the reply whatever its status. An error means that no
// whole reply came, and is marked and masked as a Source's must be.
func (c Client) Do(req *http.Request) (*Reply, error) {
	if err := CheckPrivate(req.URL); err != nil && !c.AllowHTTP {
		return nil, tokensource.Permanent(err)
	}
	resp, err := WithoutRedirects(c.HTTP).Do(req)
	if err != nil {
		if wrapper := new(url.Error); errors.As(err, &wrapper) {
			err = wrapper.Err // the wrapper quotes the URL, query and all
		}
		return nil, noReply(req, err)
	}
	return c.Read(req, resp)
}

func noReply(req *http.Request, err error) error {
	return redact.Error(fmt.Errorf("the request to %s failed: %w", req.URL.Host, err), secretsIn(req)...)
}

// ParseURL reads the address of an issuer. Its error completes a sentence that
// begins with the setting's name, and does not quote address, which may hold a password.
func ParseURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("must be a whole URL that begins with https:// or http://")
	}
	return u, nil
}

// CheckPrivate fails if others on the network could read a request to u.
func CheckPrivate(u *url.URL) error {
	if loopback.Private(u) {
		return nil
	}
	return fmt.Errorf("will not send secrets to %s over plain HTTP", u.Host)
}

// WithoutRedirects returns a copy of base, which may be nil, on which only a
// request that holds no secret follows a redirect.
func WithoutRedirects(base *http.Client) *http.Client {
	const maxRedirects = 10 // as in net/http
	client := *cmp.Or(base, http.DefaultClient)
	theirs := client.CheckRedirect
	client.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		switch first := via[0]; {
		case !isPublic(first), loopback.Private(first.URL) && !loopback.Private(req.URL), len(via) >= maxRedirects:
			return http.ErrUseLastResponse
		case theirs != nil:
			return theirs(req, via)
		}
		return nil
	}
	return &client
}

// isPublic reports whether req is sure to hold no secret.
func isPublic(req *http.Request) bool {
	if req.Method != http.MethodGet || req.URL.User != nil {
		return false
	}
	return IsDiscovery(req) || req.URL.RawQuery == "" && len(secretHeaders(req.Header)) == 0
}

// IsDiscovery reports whether req asks for an issuer's public metadata.
func IsDiscovery(req *http.Request) bool {
	return req.Method == http.MethodGet && req.Header.Get("Authorization") == "" &&
		(strings.Contains(req.URL.Path, "/.well-known/") || strings.HasSuffix(req.URL.Path, "/discovery/instance"))
}
