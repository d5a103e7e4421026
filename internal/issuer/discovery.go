package issuer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// Metadata is what an OAuth 2 issuer publishes about itself.
type Metadata struct {
	Issuer           string   `json:"issuer"`
	TokenURL         string   `json:"token_endpoint"`
	AuthorizationURL string   `json:"authorization_endpoint"`
	DeviceURL        string   `json:"device_authorization_endpoint"`
	RevocationURL    string   `json:"revocation_endpoint"`
	Scopes           []string `json:"scopes_supported"`

	// NamesItself says that each answer which a browser brings has "iss", as in RFC 9207.
	NamesItself bool `json:"authorization_response_iss_parameter_supported"`
}

// Discover fetches the metadata of the issuer at address, from where OpenID
// Connect puts it or else from where RFC 8414 does. Its errors are marked.
func (c Client) Discover(ctx context.Context, address string) (Metadata, error) {
	u, err := ParseURL(address)
	if err != nil {
		return Metadata{}, tokensource.Permanent(fmt.Errorf("the issuer %w", err))
	}
	path := strings.TrimSuffix(u.Path, "/")
	m, err := c.metadataAt(ctx, *u, path+"/.well-known/openid-configuration")
	if status := statusOf(err); status != 0 && status != http.StatusTooManyRequests && status < http.StatusInternalServerError {
		if other, otherErr := c.metadataAt(ctx, *u, "/.well-known/oauth-authorization-server"+path); otherErr == nil || status == http.StatusNotFound {
			m, err = other, otherErr
		}
	}
	switch {
	case statusOf(err) == http.StatusNotFound: // web servers say this in HTML, which would pass for an outage
		return m, tokensource.Permanent(fmt.Errorf("%s publishes no metadata (404 Not Found); check the issuer's URL, or give its token URL", u.Redacted()))
	case err != nil:
		return m, fmt.Errorf("discovering the endpoints of %s: %w", u.Redacted(), err)
	}
	return m, c.check(m, address)
}

func statusOf(err error) int {
	if failure := new(Error); errors.As(err, &failure) {
		return failure.Status
	}
	return 0
}

func (c Client) metadataAt(ctx context.Context, u url.URL, path string) (m Metadata, err error) {
	u.Path, u.RawPath = path, ""
	req := &http.Request{Method: http.MethodGet, URL: &u, Header: http.Header{"Accept": {"application/json"}}}
	reply, err := c.Do(req.WithContext(ctx))
	if err != nil {
		return m, err
	}
	_ = json.Unmarshal(reply.Body, &m) // a field of another type stays empty
	if !reply.OK() || m.Issuer == "" {
		return m, reply.Unusable("no metadata")
	}
	return m, nil
}

// check refuses metadata that would send a client's secrets to somebody else, or in the clear.
func (c Client) check(m Metadata, address string) error {
	if m.Issuer != address {
		advice := "use that name if it is the issuer that you mean"
		if strings.Contains(m.Issuer, "{tenantid}") { // as Entra's "common" and "organizations" have it
			advice = "use your tenant's ID there, or give the token URL"
		}
		return tokensource.Permanent(redact.Error(fmt.Errorf("the issuer at %q calls itself %q; %s", address, redact.Head(m.Issuer, maxQuote), advice)))
	}
	for _, endpoint := range []struct{ name, address string }{
		{"token_endpoint", m.TokenURL}, {"authorization_endpoint", m.AuthorizationURL},
		{"device_authorization_endpoint", m.DeviceURL}, {"revocation_endpoint", m.RevocationURL},
	} {
		if endpoint.address == "" && endpoint.name != "token_endpoint" {
			continue
		}
		u, err := ParseURL(endpoint.address)
		if err == nil && !c.AllowHTTP && CheckPrivate(u) != nil {
			err = fmt.Errorf("is plain HTTP on %s, where others could read the secrets", u.Host)
		}
		if err != nil {
			return tokensource.Permanent(fmt.Errorf("the issuer's %s %w", endpoint.name, err))
		}
	}
	return nil
}
