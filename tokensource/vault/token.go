package vault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/hashicorp/vault/api"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/credfresh/credfresh/tokensource"
)

// Token returns an auth method for a token that you already have, such as
// VAULT_TOKEN or the file that Vault's agent writes.
//
// A [Credential] looks up the token's TTL and extends it. It calls read again
// when the token nears its end or is revoked. If Vault says that what read
// returns is no longer valid, the login has ended. An error from read is marked
// as a Source's is.
//
// Space, quotes and a byte order mark around the token are dropped.
func Token(read func(context.Context) (string, error)) api.AuthMethod {
	return authMethod((&tokenMethod{read: read}).login)
}

// An authMethod is a function, so that no printer finds its token.
type authMethod func(context.Context, *api.Client) (*api.Secret, error)

func (m authMethod) Login(ctx context.Context, client *api.Client) (*api.Secret, error) {
	return m(ctx, client)
}

const hintNewToken = `supply a new token, such as by running "vault login"`

type tokenMethod struct {
	read     func(context.Context) (string, error)
	lookedUp atomic.Pointer[string] // the last token that could look itself up
}

func (m *tokenMethod) login(ctx context.Context, client *api.Client) (*api.Secret, error) {
	token, err := m.token(ctx)
	if err != nil {
		return nil, err
	}
	client = client.WithNamespace(client.Namespace())
	client.SetToken(token)
	r, err := lookUp(ctx, client)

	// Older servers deny a dead token in the same words as one without the default policy.
	denied, last := statusOf(err) == http.StatusForbidden && tokensource.IsFatal(err), m.lookedUp.Load()
	switch {
	case saysInvalidToken(err):
		return nil, &tokensource.ExpiredTokenError{Hint: hintNewToken, Err: err}
	case denied && last != nil && *last == token:
		return nil, fmt.Errorf("%w; if the token has ended, %s", err, hintNewToken)
	case denied:
		return &api.Secret{Auth: &api.SecretAuth{ClientToken: token}}, nil
	case err != nil:
		return nil, err
	}
	ttl, err := r.TokenTTL()
	if err != nil || r.Data["ttl"] == nil {
		return nil, errors.New("the token's lookup gave no TTL")
	}
	m.lookedUp.Store(&token)
	seconds := int(ttl.Seconds())
	if r.Data["expire_time"] != nil {
		seconds = max(seconds, 1) // its last second is rounded down to zero, which would mean no end
	}
	return &api.Secret{Auth: &api.SecretAuth{ClientToken: token, LeaseDuration: seconds}}, nil
}

func (m *tokenMethod) token(ctx context.Context) (string, error) {
	if m.read == nil {
		return "", tokensource.Permanent(errors.New("the function that reads the token is nil"))
	}
	token, err := m.read(ctx)
	if err != nil {
		return "", fmt.Errorf("reading the token: %w", err)
	}
	token, _, _ = transform.String(encoding.BOMOverride(transform.Nop), token) // bad bytes are replaced, not refused
	switch token = strings.Trim(token, " \t\r\n\"'"); {
	case token == "":
		return "", tokensource.Permanent(errors.New("the token is empty"))
	case strings.ContainsFunc(token, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }):
		return "", tokensource.Permanent(errors.New("the token is not one word of text"))
	}
	return token, nil
}
