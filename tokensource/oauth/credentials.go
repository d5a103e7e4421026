package oauth

import (
	"cmp"
	"context"
	"net/url"

	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/tokensource"
)

// ClientCredentials returns a Source for the client credentials grant. Every
// fetch reaches the issuer.
//
// [Config.Params] may set grant_type, for the password grant or for one of the
// issuer's own. A password is under a [tokensource.PasswordGuard].
func ClientCredentials(c Config) tokensource.Source[string] {
	c.Hint = cmp.Or(c.Hint, "check the client's credentials and permissions")
	e, fields, grant := newEndpoint(c), url.Values{}, issuer.Machine
	if !c.Params.Has("grant_type") {
		fields.Set("grant_type", "client_credentials")
	} else if c.Params.Has("password") || c.Params.Has("refresh_token") {
		grant = issuer.Person
	}
	return sealed.Source(e.String(), func(ctx context.Context) (tokensource.Token[string], error) {
		got, err := e.request(ctx, fields, grant)
		return got.access.token(c.Hint), err
	})
}
