package oauth

import (
	"errors"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/credfresh/credfresh/internal/date"
	"github.com/credfresh/credfresh/internal/issuer"
	"github.com/credfresh/credfresh/tokensource"
)

// maxReply is the size limit of a token reply.
const maxReply = 128 << 10

// A reply is what an issuer granted.
type reply struct {
	access       access
	refreshToken string // empty if none came
}

// parseReply reads the answer to a request that was sent at the time asked.
// Whatever else is wrong with it, a refresh token in it is returned, since the
// issuer has given up the old one.
func parseReply(r *issuer.Reply, asked time.Time, wantIDToken bool) (got reply, err error) {
	if !r.OK() {
		return got, r.Failure().Mark(issuer.Machine, "")
	}
	if wellFormed(r.Field("refresh_token")) {
		got.refreshToken = r.Field("refresh_token")
	}

	token := r.Field("access_token")
	if wantIDToken {
		if token != "" && r.Field("id_token") == "" {
			return got, tokensource.Permanent(errors.New(`the issuer gave no ID token; most give one only to a person's login with the scope "openid"`))
		}
		token = r.Field("id_token")
	}
	switch {
	case token == "":
		return got, r.Unusable("no token")
	case !wellFormed(token):
		return got, r.Unusable("a token that cannot go in a header")
	case wantIDToken:
		// expires_in and token_type are the access token's. A Renewer reads the JWT's own times.
		got.access = access{Token: token, FetchedAt: asked}
		return got, nil
	}

	lifetime, unreadable := date.Lifetime(r.Field("expires_in"), asked)
	if errors.Is(unreadable, date.ErrNegative) { // any other is an unknown lifetime
		return got, r.Unusable("a negative expires_in")
	}
	if err := checkType(r.Field("token_type")); err != nil {
		return got, err
	}
	got.access = access{Token: token, FetchedAt: asked}
	if lifetime > 0 {
		got.access.Expiry = asked.Add(lifetime)
	}
	if hint, _ := date.Lifetime(r.Field("refresh_in"), asked); hint > 0 {
		got.access.RenewAt = asked.Add(hint)
	}
	return got, nil
}

// wellFormed reports whether token survives a header and a JSON file unchanged.
func wellFormed(token string) bool {
	return token != "" && utf8.ValidString(token) && !strings.ContainsFunc(token, unicode.IsControl)
}

// checkType refuses the types of token that are known not to work as bearer
// tokens. Issuers have many other names for those that do.
func checkType(tokenType string) error {
	switch name := strings.ToLower(tokenType); name {
	case "basic", "dpop", "mac", "pop":
		return tokensource.Permanent(errors.New("the issuer gave a " + name + " token, and only bearer tokens are supported"))
	}
	return nil
}
