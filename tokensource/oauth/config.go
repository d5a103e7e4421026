package oauth

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/internal/loopback"
)

// Config describes a client and its issuer. A Source copies its Config and
// reports a mistake in it as a permanent error at the first fetch. A Config
// prints through fmt and log/slog as its client and host alone, and
// encoding/json leaves out ClientSecret.
type Config struct {
	// TokenURL is the issuer's token endpoint. It is required. Redirects from it
	// are not followed.
	TokenURL string

	// ClientID and ClientSecret identify the client. A public client has no
	// secret. White space around either is ignored.
	ClientID     string
	ClientSecret string `json:"-"`

	// Scopes are those to ask for. With none, the issuer chooses.
	Scopes []string

	// Params are further form fields, such as audience or resource. They may
	// not repeat a field of the request.
	Params url.Values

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
	HTTPClient *http.Client

	// AllowHTTP lets TokenURL be plain HTTP on a host other than loopback,
	// where anyone on the path can read the secrets.
	AllowHTTP bool
}

// Format prints c without its secrets, whatever the verb.
func (c Config) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, c.name()) }

// LogValue logs c without its secrets.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.name()) }

// name names the credential.
func (c Config) name() string {
	name := "oauth"
	if id := strings.TrimSpace(c.ClientID); id != "" {
		name += " client " + id
	}
	if u, err := url.Parse(strings.TrimSpace(c.TokenURL)); err == nil && u.Host != "" {
		name += " at " + u.Host
	}
	return name
}

// check returns the first mistake in c. It does not quote TokenURL, which may
// hold a password.
func (c Config) check() error {
	u, err := url.Parse(c.TokenURL)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return errors.New("Config.TokenURL must be a whole URL, such as https://login.example.com/token")
	case u.Scheme == "http" && !c.AllowHTTP && !loopback.Is(u):
		return fmt.Errorf("will not send secrets to %s over plain HTTP; use https or set Config.AllowHTTP", u.Host)
	case c.ClientSecret != "" && c.ClientID == "":
		return errors.New("Config.ClientSecret is set and Config.ClientID is not")
	case c.AuthStyle < oauth2.AuthStyleAutoDetect || c.AuthStyle > oauth2.AuthStyleInHeader:
		return fmt.Errorf("Config.AuthStyle is %d, which is none of x/oauth2's styles", c.AuthStyle)
	}
	return nil
}
