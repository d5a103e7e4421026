package outlet

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/credfresh/credfresh/internal/loopback"
)

// parseBaseURL reads the URL at and below which a credential may be sent. The result
// is as [normalized] makes it. An error is as for a key's rule.
func parseBaseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("must be a URL that begins with https://")
	}
	_, hasPassword := u.User.Password()
	switch {
	case !loopback.Private(u):
		return nil, errors.New("must begin with https://, since plain HTTP would show the credential to the network")
	case hasPassword:
		return nil, errors.New("must hold no password")
	case strings.ContainsAny(text, "?#*"):
		return nil, errors.New("must have no ?, # or *; it covers all that is below it")
	case slices.ContainsFunc(strings.Split(u.Path, "/"), func(segment string) bool { return segment == "." || segment == ".." }):
		return nil, errors.New("must have no . or .. in its path")
	}
	return normalized(u), nil
}

// normalized returns u with its host in lower case, and with no user, default port or final slash.
func normalized(u *url.URL) *url.URL {
	defaultPort := map[string]string{"https": ":443", "http": ":80"}[u.Scheme]
	return &url.URL{
		Scheme: u.Scheme, Host: strings.TrimSuffix(strings.ToLower(u.Host), defaultPort),
		Path: strings.TrimRight(u.Path, "/"), RawPath: strings.TrimRight(u.RawPath, "/"),
	}
}
