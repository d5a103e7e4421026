package oauth

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource/oidc"
)

// Config describes a client and its issuer. A Source copies its Config and
// reports a mistake in it as a permanent error at the first fetch. A Config
// prints without its secrets through fmt, log/slog and encoding/json.
type Config struct {
	// TokenURL is the issuer's token endpoint. Redirects from it are not followed.
	TokenURL string

	// Issuer finds TokenURL by discovery, if that is empty. Discovery happens at
	// the first fetch and is remembered. The issuer must call itself exactly this.
	Issuer string `json:",omitempty"`

	// ClientID names the client. White space around it is ignored.
	ClientID string

	// A client proves itself, under any grant, with one of ClientSecret, PrivateKey
	// and ClientAssertion. A public client has none. White space around the
	// secret is ignored.
	ClientSecret string `json:"-"`

	// PrivateKey signs a new assertion for each request (private_key_jwt). It is
	// an RSA, ECDSA or Ed25519 key, and may be in a KMS. An error from it is
	// retried. KeyID is the key's name at the issuer, and Certificate is for an
	// issuer that knows the key by its thumbprint, as Entra does.
	PrivateKey  crypto.Signer     `json:"-"`
	KeyID       string            `json:",omitempty"`
	Certificate *x509.Certificate `json:"-"`

	// AssertionAudience is the audience of what PrivateKey signs. It is the token
	// endpoint by default, and Auth0 wants its issuer's URL.
	AssertionAudience string `json:",omitempty"`

	// ClientAssertion takes the place of PrivateKey where a platform does the
	// signing, as with [oidc.File].
	ClientAssertion oidc.Assertion `json:"-"`

	// Scopes are those to ask for. With none, the issuer chooses.
	Scopes []string

	// Params are further form fields, such as audience or resource. They may
	// not repeat a field of the request.
	Params url.Values

	// IDToken makes the token the reply's ID token, with its own expiry, as
	// Kubernetes wants. A reply without one is then a permanent error.
	IDToken bool `json:",omitempty"`

	// AuthStyle says where the secret goes. By default it goes in the
	// Authorization header, then in the form if the issuer says no, and from
	// then on wherever worked. A public client begins with the form. A secret
	// that the header must escape is also tried as it is, since some issuers
	// do not undo that. A refresh token is sent again within one fetch only
	// after a "no" that was not about it.
	AuthStyle oauth2.AuthStyle

	// Hint says what a person should do once the issuer refuses the grant,
	// such as `run "acme login"`. It ends the error's text.
	Hint string

	// HTTPClient reaches the issuer. If it is nil, [http.DefaultClient] does.
	// It must not retry by itself, which could send a refresh token twice.
	HTTPClient *http.Client `json:"-"`

	// AllowHTTP lets the issuer be plain HTTP on a host other than loopback,
	// where anyone on the path can read the secrets.
	AllowHTTP bool
}

// Format prints c as its client and host, whatever the verb.
func (c Config) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, c.name()) }

// LogValue logs what Format prints.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.name()) }

// MarshalJSON leaves out the secret, the key and the HTTP client. It masks the
// values of Params and any password or query in a URL, since any may be a secret.
func (c Config) MarshalJSON() ([]byte, error) {
	type plain Config
	params := c.Params
	c.TokenURL, c.Issuer, c.Params = redact.URL(c.TokenURL), redact.URL(c.Issuer), nil
	if params != nil {
		c.Params = url.Values{}
	}
	for name := range params {
		c.Params.Set(name, redact.Mask)
	}
	return json.Marshal(plain(c))
}

// name names the credential.
func (c Config) name() string {
	name := "oauth"
	if id := strings.TrimSpace(c.ClientID); id != "" {
		name += " client " + id
	}
	if u, err := url.Parse(input.Trim(cmp.Or(c.TokenURL, c.Issuer))); err == nil && u.Host != "" {
		name += " at " + u.Host
	}
	return name
}

// normalized returns a copy of c with its values as they were meant.
func (c Config) normalized() Config {
	c.TokenURL, c.Issuer = input.Trim(c.TokenURL), input.Trim(c.Issuer)
	c.KeyID, c.AssertionAudience = input.Trim(c.KeyID), input.Trim(c.AssertionAudience)
	c.ClientID, c.ClientSecret = strings.TrimSpace(c.ClientID), strings.TrimSpace(c.ClientSecret)
	c.Scopes = strings.Fields(strings.Join(c.Scopes, " "))
	c.Params = url.Values(http.Header(c.Params).Clone())
	return c
}

// check returns the first mistake in c.
func (c Config) check() error {
	field, address := "Config.TokenURL", c.TokenURL
	if address == "" && c.Issuer != "" {
		field, address = "Config.Issuer", c.Issuer
	}
	u, err := issuer.ParseURL(address)
	if err != nil {
		return fmt.Errorf("%s %w", field, err)
	}
	if err := issuer.CheckPrivate(u); err != nil && !c.AllowHTTP {
		return fmt.Errorf("%w; use https or set Config.AllowHTTP", err)
	}

	var proofs []string
	for i, given := range []bool{c.ClientSecret != "", c.PrivateKey != nil, c.ClientAssertion != nil} {
		if given {
			proofs = append(proofs, []string{"Config.ClientSecret", "Config.PrivateKey", "Config.ClientAssertion"}[i])
		}
	}
	switch {
	case len(proofs) > 1:
		return fmt.Errorf("%s and %s are both set; keep one", proofs[0], proofs[1])
	case len(proofs) == 1 && c.ClientID == "" && c.ClientAssertion == nil:
		return fmt.Errorf("%s is set and Config.ClientID is not", proofs[0])
	case c.PrivateKey == nil && (c.KeyID != "" || c.Certificate != nil):
		return errors.New("Config.KeyID or Config.Certificate is set and Config.PrivateKey is not")
	case c.AuthStyle < oauth2.AuthStyleAutoDetect || c.AuthStyle > oauth2.AuthStyleInHeader:
		return fmt.Errorf("Config.AuthStyle is %d, which is none of x/oauth2's styles", c.AuthStyle)
	}
	return nil
}
