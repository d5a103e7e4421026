// Package vault keeps a login to HashiCorp Vault alive, and the secrets that are
// read with it.
//
// Make a [Credential] of your client and an auth method, which is [Token] if you
// already have a token. Use [Credential.Do] for requests to Vault, [Secret] for a
// database user or a stored secret, and [Issue] for a certificate.
package vault

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/hashicorp/vault/api"

	"github.com/credfresh/credfresh/tokensource"
)

// A Credential is a Vault token that is extended in place, and replaced by a new
// login before its maximum TTL or after a revocation. It is safe for concurrent use.
type Credential struct {
	// AllowHTTP lets logins and tokens travel by plain HTTP to any host, where anyone
	// on the path can read them. It is for a mesh or a tunnel. Set it before first use.
	AllowHTTP bool

	renewer         *tokensource.Renewer[string]
	forProgram, own clientWith

	lookupForbidden atomic.Bool // a new token has been refused its own lookup, so that test says nothing
}

// NewCredential returns a Credential that logs in with method when a token is
// first needed. It takes client's address, TLS, namespace and headers as they are
// now, and never uses or changes its token. Call it before other goroutines use
// client. Logins and leases do not use client's retries or callbacks, and follow
// no redirect but a standby's.
//
// An address with plain HTTP is a [tokensource.Permanent] error, unless it is on
// loopback or [Credential.AllowHTTP] is set.
//
// Vault's replies are judged as by [tokensource.IssuerError], so a seal or a rate
// limit is an outage. A password or an AppRole's secret ID is under a
// [tokensource.PasswordGuard]. Old tokens are left to expire, since their secrets
// would be revoked with them.
func NewCredential(client *api.Client, method api.AuthMethod, opts ...tokensource.Option) *Credential {
	own, err := ownClient(client)
	if err != nil {
		return &Credential{renewer: tokensource.New(&namedSource[string]{loginName, func(context.Context) (tokensource.Token[string], error) {
			return tokensource.Token[string]{}, tokensource.Permanent(err)
		}}, opts...)}
	}
	c := &Credential{forProgram: copiesOf(client), own: copiesOf(own)}
	c.renewer = tokensource.New(&namedSource[string]{loginName, (&loginSource{credential: c, method: method}).Token}, opts...)
	return c
}

const loginName = "vault token"

// Renewer returns the Renewer of the token, for its WindDown, Watch and Status.
func (c *Credential) Renewer() *tokensource.Renewer[string] { return c.renewer }

// Close stops renewing, and revokes nothing. It always returns nil.
func (c *Credential) Close() error { return c.renewer.Close() }

// Do calls f with a copy of the client that has a fresh token. If f's error is
// a 403 for a dead token, Do logs in and calls f again. A 403 from a policy
// comes back as it is.
func (c *Credential) Do(ctx context.Context, f func(context.Context, *api.Client) error) error {
	return c.renewer.Do(ctx, func(ctx context.Context, token tokensource.Token[string]) error {
		return c.markDeadToken(ctx, token.Value, f(ctx, c.forProgram(token.Value)))
	})
}

// markDeadToken marks err as a refusal if it is about token.
func (c *Credential) markDeadToken(ctx context.Context, token string, err error) error {
	switch {
	case saysInvalidToken(err):
		return tokensource.Refused(err)
	case c.seemsDead(ctx, token, err):
		return tokensource.MaybeRefused(err)
	}
	return err
}

// seemsDead is for older servers, which say only "permission denied". A token
// that cannot look itself up is dead, unless its policy forbids even that.
func (c *Credential) seemsDead(ctx context.Context, token string, err error) bool {
	if statusOf(err) != http.StatusForbidden || c.lookupForbidden.Load() {
		return false
	}
	_, err = lookUp(ctx, c.own(token))
	return statusOf(err) == http.StatusForbidden
}

func lookUp(ctx context.Context, client *api.Client) (reply, error) {
	return request{action: "looking up the token", method: http.MethodGet, path: "auth/token/lookup-self"}.send(ctx, client)
}
