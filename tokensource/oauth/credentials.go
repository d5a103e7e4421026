package oauth

import (
	"cmp"
	"context"
	"net/url"

	"github.com/credfresh/credfresh/tokensource"
)

// ClientCredentials returns a Source for the client credentials grant. Every
// fetch reaches the issuer.
func ClientCredentials(c Config) tokensource.Source[string] {
	c.Hint = cmp.Or(c.Hint, "check the client's credentials and permissions")
	return clientCredentials{newEndpoint(c)}
}

type clientCredentials struct{ *endpoint }

func (s clientCredentials) Token(ctx context.Context) (tokensource.Token[string], error) {
	got, err := s.request(ctx, url.Values{"grant_type": {"client_credentials"}})
	return got.access.token(s.config.Hint), err
}
