package oauth

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/oauth2"
)

// An authStyle is a way for the client to say who it is.
type authStyle int

const (
	inHeader          authStyle = iota // Basic, escaped as RFC 6749 says
	inForm                             // client_id and client_secret
	inHeaderUnescaped                  // Basic, as issuers read it that follow only RFC 7617
)

// stylesFor returns the styles that c allows, the likeliest first.
func stylesFor(c Config) []authStyle {
	var styles []authStyle
	switch {
	case c.PrivateKey != nil, c.ClientAssertion != nil:
		return []authStyle{inForm} // beside the assertion
	case c.AuthStyle == oauth2.AuthStyleInHeader:
		styles = []authStyle{inHeader}
	case c.AuthStyle == oauth2.AuthStyleInParams, c.ClientID == "":
		return []authStyle{inForm}
	case c.ClientSecret == "":
		styles = []authStyle{inForm, inHeader}
	default:
		styles = []authStyle{inHeader, inForm}
	}
	if both := c.ClientID + c.ClientSecret; url.QueryEscape(both) != both && !strings.Contains(c.ClientID, ":") {
		styles = append(styles, inHeaderUnescaped)
	}
	return styles
}

func (s authStyle) apply(c Config, header http.Header, form url.Values) {
	id, secret := c.ClientID, c.ClientSecret
	if s == inForm {
		if id != "" {
			form.Set("client_id", id)
		}
		if secret != "" {
			form.Set("client_secret", secret)
		}
		return
	}
	if s == inHeader {
		id, secret = url.QueryEscape(id), url.QueryEscape(secret)
	}
	header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(id+":"+secret)))
}

// A styleProbe finds the style that an issuer takes.
type styleProbe struct {
	mu         sync.Mutex
	candidates []authStyle // just one, once it has worked
	requests   int
}

// order returns the styles for one request to try in turn.
//
// Some issuers answer a style that they lack with a 5xx, which ends a request.
// So every second request begins with the next style.
func (p *styleProbe) order() []authStyle {
	p.mu.Lock()
	defer p.mu.Unlock()
	first := p.requests / 2 % len(p.candidates)
	p.requests++
	return slices.Concat(p.candidates[first:], p.candidates[:first])
}

func (p *styleProbe) learn(style authStyle) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.candidates = []authStyle{style}
}
