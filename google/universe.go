package google

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/credfresh/credfresh/internal/adc"
	"github.com/credfresh/credfresh/tokensource"
)

// A universeGuard keeps the secrets of another universe, such as a sovereign cloud,
// from googleapis.com. Google's clients skip that check when they are given an HTTP client.
type universeGuard struct {
	base     http.RoundTripper
	universe func() string
	advice   string
}

func (g universeGuard) RoundTrip(req *http.Request) (*http.Response, error) {
	if universe := g.universe(); universe != adc.DefaultUniverse && strings.HasSuffix(strings.ToLower(req.URL.Hostname()), "."+adc.DefaultUniverse) {
		if req.Body != nil {
			_ = req.Body.Close() // nothing was written to it
		}
		return nil, tokensource.Permanent(fmt.Errorf("google: the credential is for the universe %s; %s", universe, g.advice))
	}
	return g.base.RoundTrip(req)
}

func (g universeGuard) CloseIdleConnections() {
	(&http.Client{Transport: g.base}).CloseIdleConnections()
}
