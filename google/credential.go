package google

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/credfresh/credfresh/internal/adc"
	"github.com/credfresh/credfresh/tokensource"
)

// A Credential keeps one Google token fresh. It is safe for concurrent use.
//
// Each renewal reads the credentials file again, so a new login or a rotated
// key is picked up. A renewal never changes identity: if the file is gone,
// broken, refused or somebody else's, the Credential warns and goes on with the
// content that last worked. A user is known by the ID token that comes with
// each renewal, or else by the file's "account". A login with neither, such as
// a workforce pool's, cannot be told from another of its kind.
type Credential struct {
	source  *source
	renewer *tokensource.Renewer[string]
}

// NewCredential reads the credentials file, if there is one, and makes no
// request. Its errors are permanent. With no file, the first fetch looks again
// and then tries the metadata server.
func NewCredential(config Config, opts ...tokensource.Option) (*Credential, error) {
	src, err := newSource(config)
	if err != nil {
		return nil, tokensource.Permanent(fmt.Errorf("google: %w", err))
	}
	return &Credential{src, tokensource.New(src, opts...)}, nil
}

// Renewer returns the Renewer of the token, for gRPC and other adapters. It
// belongs to the Credential.
func (c *Credential) Renewer() *tokensource.Renewer[string] { return c.renewer }

// QuotaProject returns the project that requests are charged to, or "" if there
// is none. [Credential.Client] sends it; a gRPC call needs it in its metadata as
// x-goog-user-project.
func (c *Credential) QuotaProject() string { return c.source.login.Load().quotaProject }

// Client returns a client for option.WithHTTPClient. It sends the token and the
// quota project with each request, and replaces a refused token and replays the
// request as [tokensource.Transport] describes. A token of another universe,
// such as a sovereign cloud, is never sent to googleapis.com.
func (c *Credential) Client() *http.Client {
	return &http.Client{Transport: &tokensource.Transport{Renewer: c.renewer, Base: universeGuard{c.source}, Authorize: c.authorize}}
}

// Close stops renewal as [tokensource.Renewer.Close] does.
func (c *Credential) Close() error { return c.renewer.Close() }

func (c *Credential) authorize(req *http.Request, token string) {
	const quotaHeader = "X-Goog-User-Project"
	req.Header.Set("Authorization", "Bearer "+token)
	if project := c.QuotaProject(); project != "" && req.Header.Get(quotaHeader) == "" {
		req.Header.Set(quotaHeader, project)
	}
}

// A universeGuard makes the check that Google's clients skip when they are
// given an HTTP client.
type universeGuard struct{ source *source }

func (g universeGuard) RoundTrip(req *http.Request) (*http.Response, error) {
	universe := g.source.login.Load().file.Universe()
	if universe != adc.DefaultUniverse && strings.HasSuffix(strings.ToLower(req.URL.Hostname()), "."+adc.DefaultUniverse) {
		if req.Body != nil {
			_ = req.Body.Close() // nothing was written to it
		}
		return nil, tokensource.Permanent(fmt.Errorf("google: the credential is for the universe %s; give the client option.WithUniverseDomain", universe))
	}
	return g.source.config.transport().RoundTrip(req)
}

func (g universeGuard) CloseIdleConnections() {
	(&http.Client{Transport: g.source.config.transport()}).CloseIdleConnections()
}
