package oauth

import (
	"slices"
	"sync"

	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/internal/issuer"
)

// stylesFor returns the styles that c allows, the likeliest first.
func stylesFor(c Config) []issuer.AuthStyle {
	styles := issuer.AuthStyles(c.ClientID, c.ClientSecret)
	switch {
	case c.PrivateKey != nil, c.ClientAssertion != nil, c.AuthStyle == oauth2.AuthStyleInParams:
		return []issuer.AuthStyle{issuer.InForm}
	case c.AuthStyle != oauth2.AuthStyleInHeader:
		return styles
	case slices.Contains(styles, issuer.InHeaderUnescaped):
		return []issuer.AuthStyle{issuer.InHeader, issuer.InHeaderUnescaped}
	default:
		return []issuer.AuthStyle{issuer.InHeader}
	}
}

// A styleProbe finds the style that an issuer takes.
type styleProbe struct {
	mu         sync.Mutex
	candidates []issuer.AuthStyle // just one, once it has worked
	requests   int
}

// order returns the styles for one request to try in turn.
//
// Some issuers answer a style that they lack with a 5xx, which ends a request.
// So every second request begins with the next style.
func (p *styleProbe) order() []issuer.AuthStyle {
	p.mu.Lock()
	defer p.mu.Unlock()
	first := p.requests / 2 % len(p.candidates)
	p.requests++
	return slices.Concat(p.candidates[first:], p.candidates[:first])
}

func (p *styleProbe) learn(style issuer.AuthStyle) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.candidates = []issuer.AuthStyle{style}
}
