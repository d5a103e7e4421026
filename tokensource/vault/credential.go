// Package vault keeps a login to HashiCorp Vault alive, and the dynamic secrets
// that are read with it.
//
// Make a [Credential] of your client and auth method. Use [Credential.Do] for
// requests to Vault, and [Secret] for a database user or any other lease.
package vault

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/vault/api"

	"github.com/credfresh/credfresh/tokensource"
)

// A Credential is a Vault token that is extended in place, and replaced by a new
// login before its maximum TTL or after a revocation. It is safe for concurrent use.
type Credential struct {
	renewer *tokensource.Renewer[string]

	mu       sync.Mutex // vault/api cannot copy one client on two goroutines at once
	template *api.Client
}

// NewCredential returns a Credential that logs in with method when a token is
// first needed. It takes client's address, TLS, namespace, retries and handling
// of a standby's redirect as they are now, and never uses or changes its token.
// Call it before other goroutines use client.
//
// A login that Vault refuses is [tokensource.Permanent], which spares an account
// that locks. A seal or a rate limit is an outage. Old tokens are left to expire,
// since their secrets would be revoked with them.
func NewCredential(client *api.Client, method api.AuthMethod, opts ...tokensource.Option) *Credential {
	c := &Credential{template: client.WithNamespace(client.Namespace())}
	c.renewer = tokensource.New(&loginSource{credential: c, method: method}, opts...)
	return c
}

// Renewer returns the Renewer of the token, for its WindDown, Watch and Status.
func (c *Credential) Renewer() *tokensource.Renewer[string] { return c.renewer }

// Close stops renewing, and revokes nothing. It always returns nil.
func (c *Credential) Close() error { return c.renewer.Close() }

// Do calls f with a copy of the client that has a fresh token. If f's error is
// a 403 for a dead token, Do logs in and calls f again. A 403 from a policy
// comes back as it is, and causes no login.
func (c *Credential) Do(ctx context.Context, f func(context.Context, *api.Client) error) error {
	return c.renewer.Do(ctx, func(ctx context.Context, token tokensource.Token[string]) error {
		client := c.clientWith(token.Value)
		return markDeadToken(ctx, client, f(ctx, client))
	})
}

func (c *Credential) clientWith(token string) *api.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	client := c.template.WithNamespace(c.template.Namespace())
	client.SetToken(token)
	return client
}

// markDeadToken marks err as a refusal if it is about client's token.
func markDeadToken(ctx context.Context, client *api.Client, err error) error {
	switch {
	case statusOf(err) != http.StatusForbidden:
		return err
	case says(err, "invalid token"):
		return tokensource.Refused(err)
	}
	// Older servers say only "permission denied". A token that cannot look
	// itself up is dead, unless its policy forbids even that.
	if _, lookup := client.Auth().Token().LookupSelfWithContext(ctx); statusOf(lookup) == http.StatusForbidden {
		return tokensource.MaybeRefused(err)
	}
	return err
}

// statusOf returns the status of the reply behind err, or zero.
func statusOf(err error) int {
	var reply *api.ResponseError
	if errors.As(err, &reply) {
		return reply.StatusCode
	}
	return 0
}

func says(err error, words string) bool {
	var reply *api.ResponseError
	return errors.As(err, &reply) && slices.ContainsFunc(reply.Errors, func(text string) bool { return strings.Contains(text, words) })
}
