package google

import (
	"fmt"
	"net/http"

	"github.com/credfresh/credfresh/tokensource"
)

// A Credential keeps one Google token fresh. It is safe for concurrent use.
//
// Each renewal reads the credentials file again, so a new login or a rotated
// key is picked up. A renewal never changes identity: if the file is gone,
// broken, refused or somebody else's, the Credential warns and goes on with the
// content that last worked. A user is known by the ID token that comes with
// each renewal, or else by the file's "account". A workforce pool's user is known
// by asking the file's "token_info_url".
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
	base := universeGuard{c.source.config.transport(), func() string { return c.source.login.Load().universe }, "give the client option.WithUniverseDomain"}
	return &http.Client{Transport: &tokensource.Transport{Renewer: c.renewer, Base: base, Authorize: c.authorize, AllowHTTP: c.source.config.AllowHTTP}}
}

// Close stops renewal as [tokensource.Renewer.Close] does.
func (c *Credential) Close() error { return c.renewer.Close() }

// Format prints the credential's name, whatever the verb.
func (c *Credential) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, c.source.String()) }

func (c *Credential) authorize(req *http.Request, token string) {
	const quotaHeader = "X-Goog-User-Project"
	req.Header.Set("Authorization", "Bearer "+token)
	if project := c.QuotaProject(); project != "" && req.Header.Get(quotaHeader) == "" {
		req.Header.Set(quotaHeader, project)
	}
}
