package oauth

import (
	"cmp"
	"context"
	"net/url"

	"github.com/credfresh/credfresh/tokensource"
)

// ClientCredentials returns a Source for the client credentials grant. Every
// fetch reaches the issuer. For an issuer that has a name of its own for this
// grant, [Config.Params] may set grant_type.
func ClientCredentials(c Config) tokensource.Source[string] {
	c.Hint = cmp.Or(c.Hint, "check the client's credentials and permissions")
	return clientCredentials{newEndpoint(c)}
}

type clientCredentials struct{ *endpoint }

func (s clientCredentials) Token(ctx context.Context) (tokensource.Token[string], error) {
	form := url.Values{}
	if !s.config.Params.Has("grant_type") {
		form.Set("grant_type", "client_credentials")
	}
	got, err := s.request(ctx, form)
	return got.access.token(s.config.Hint), err
}
