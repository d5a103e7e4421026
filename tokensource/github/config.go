package github

import (
	"cmp"
	"crypto"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/internal/jwt"
)

// Config describes an app and one of its installations. [App] copies it, and
// reports a mistake in it as a permanent error at the first fetch. A Config prints
// without its key through fmt, log/slog and encoding/json.
type Config struct {
	// AppID is the app's number or its client ID.
	AppID string

	// PrivateKey is one of the app's RSA keys, as [ParsePrivateKey] reads it. It may
	// be in a KMS, and an error from it is retried.
	PrivateKey crypto.Signer

	// Owner is the organization or user that installed the app.
	Owner string

	// Repositories and Permissions narrow the token, as with {"tools"} and
	// {"contents": "read"}. If one is nil, the token has all that the installation has.
	// One that is empty and not nil is an error, since GitHub would grant everything.
	Repositories []string
	Permissions  map[string]string

	// APIURL is https://api.github.com by default. That of GitHub Enterprise Server
	// ends in /api/v3.
	APIURL string

	// HTTPClient reaches GitHub. If it is nil, [http.DefaultClient] does.
	HTTPClient *http.Client

	// AllowHTTP lets APIURL be plain HTTP on a host other than loopback, where
	// anyone on the path can read the tokens.
	AllowHTTP bool
}

// ParsePrivateKey reads the PEM file that GitHub gives for an app. The text may
// have been through a variable or a form that changed its line breaks.
func ParsePrivateKey(text []byte) (crypto.Signer, error) { return jwt.ParseKey(input.Text(text)) }

// Format prints c as its app and owner, whatever the verb.
func (c Config) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, c.name()) }

// LogValue logs what Format prints.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.name()) }

// MarshalJSON encodes what Format prints.
func (c Config) MarshalJSON() ([]byte, error) { return json.Marshal(c.name()) }

// plainName matches the name of an app, an account or a repository.
var plainName = regexp.MustCompile(`^[\w.-]{0,99}[\w-]$`)

// name leaves out what is no name, since it may be a key in the wrong field.
func (c Config) name() string {
	name := "github app"
	if id := input.Trim(c.AppID); plainName.MatchString(id) {
		name += " " + id
	}
	if owner := input.Trim(c.Owner); plainName.MatchString(owner) {
		name += " on " + owner
	}
	return name
}

// checked returns the app that c describes, or the first mistake in c.
func (c Config) checked() (*app, error) {
	a := &app{
		id: input.Trim(c.AppID), owner: input.Trim(c.Owner),
		client: issuer.Client{HTTP: c.HTTPClient, AllowHTTP: c.AllowHTTP, Limit: longestReply, Name: "GitHub"},
	}
	switch {
	case !plainName.MatchString(a.id):
		return nil, errors.New("Config.AppID must be the app's number or its client ID")
	case !plainName.MatchString(a.owner):
		return nil, errors.New("Config.Owner must be the name of the organization or user that installed the app")
	}
	var err error
	if a.signer, err = jwt.NewSigner(c.PrivateKey, "", nil); err != nil {
		return nil, fmt.Errorf("Config.PrivateKey: %w", err)
	}
	if _, ok := c.PrivateKey.Public().(*rsa.PublicKey); !ok {
		return nil, errors.New("Config.PrivateKey must be an RSA key, as GitHub gives")
	}
	if a.api, err = c.apiURL(); err != nil {
		return nil, err
	}
	a.request, err = c.tokenRequest(a.owner)
	return a, err
}

func (c Config) apiURL() (*url.URL, error) {
	u, err := issuer.ParseURL(cmp.Or(input.Trim(c.APIURL), "https://api.github.com"))
	if err != nil {
		return nil, fmt.Errorf("Config.APIURL %w", err)
	}
	if err := issuer.CheckPrivate(u); err != nil && !c.AllowHTTP {
		return nil, fmt.Errorf("%w; use https or set Config.AllowHTTP", err)
	}
	return u, nil
}

// tokenRequest returns the body that asks for a token.
func (c Config) tokenRequest(owner string) ([]byte, error) {
	switch {
	case c.Repositories != nil && len(c.Repositories) == 0:
		return nil, errors.New("Config.Repositories is empty, which GitHub takes for all of them; leave it nil if that is what you want")
	case c.Permissions != nil && len(c.Permissions) == 0:
		return nil, errors.New("Config.Permissions is empty, which GitHub takes for all of them; leave it nil if that is what you want")
	}
	request := struct {
		Repositories []string          `json:"repositories,omitempty"`
		Permissions  map[string]string `json:"permissions,omitempty"`
	}{Permissions: map[string]string{}}
	for i, name := range c.Repositories {
		name = input.Trim(name)
		if before, after, ok := strings.Cut(name, "/"); ok && strings.EqualFold(before, owner) {
			name = after
		}
		if !plainName.MatchString(name) {
			return nil, fmt.Errorf("Config.Repositories[%d] must be the name of a repository of %s", i, owner)
		}
		request.Repositories = append(request.Repositories, name)
	}
	for name, level := range c.Permissions {
		// Workflows write "pull-requests" where the API has "pull_requests".
		name = strings.ReplaceAll(strings.ToLower(input.Trim(name)), "-", "_")
		request.Permissions[name] = strings.ToLower(input.Trim(level))
	}
	return json.Marshal(request)
}
