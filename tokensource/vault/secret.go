package vault

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/credfresh/credfresh/tokensource"
)

// Secret returns a Source of the secret at path, such as "database/creds/app".
// Its data is decoded into T by encoding/json, so a database user fits
// struct{ Username, Password string }. Give each Renewer a Source of its own.
//
// The lease is extended in place, and never claims to outlive the token that it
// was read with. Each read may create a user, so the path is read again only
// after a new login, when Vault says that the lease is gone, or when under half
// of its TTL is left and Vault will not extend it. An outage causes no read.
//
// Leave the token its default policy. One that may neither renew nor look up
// itself passes for dead, so each refusal of the secret costs a login and a read.
//
// A secret with no lease is read again every 5 minutes.
func Secret[T any](c *Credential, path string) tokensource.Source[T] {
	s := &secretSource[T]{credential: c, path: path}
	s.Source = tokensource.Derive(c.renewer, s.fetch)
	return s
}

type secretSource[T any] struct {
	tokensource.Source[T]
	credential *Credential
	path       string
	latest     atomic.Pointer[lease[T]]
}

func (s *secretSource[T]) String() string { return "vault secret " + s.path }

func (s *secretSource[T]) fetch(ctx context.Context, token tokensource.Token[string]) (tokensource.Token[T], error) {
	client, before := s.credential.clientWith(token.Value), s.latest.Load()
	current, err := s.extend(ctx, client, before)
	if err == nil && (current == nil || current.nearItsEnd()) {
		successor, readErr := s.read(ctx, client)
		current, err = current.orElse(ctx, before, successor, readErr)
	}
	if err != nil {
		return tokensource.Token[T]{}, err
	}
	s.latest.Store(current)
	return current.token(), nil
}

// extend returns l as it stands afterwards, or nil if it is of no more use.
func (s *secretSource[T]) extend(ctx context.Context, client *api.Client, l *lease[T]) (*lease[T], error) {
	if l == nil || l.id == "" || l.owner != client.Token() {
		return nil, nil
	}
	asked := time.Now()
	reply, err := client.Sys().RenewWithContext(ctx, l.id, 0)
	switch {
	case err == nil && reply != nil:
		return l.extended(asked, reply.LeaseDuration), nil
	case says(err, "lease not found"), says(err, "invalid lease"), says(err, "lease expired"):
		return nil, nil
	case says(err, "invalid token"):
		return nil, tokensource.Refused(issuerError("extending the lease", err))
	case err == nil, statusOf(err) == http.StatusBadRequest, statusOf(err) == http.StatusForbidden:
		return l, nil // it cannot be extended, and works until it expires
	default:
		return nil, issuerError("extending the lease", err)
	}
}

// wrongTypePause keeps a mistake in T from creating a user every 5 seconds.
const wrongTypePause = 15 * time.Minute

func (s *secretSource[T]) read(ctx context.Context, client *api.Client) (*lease[T], error) {
	asked := time.Now()
	reply, err := client.Logical().ReadWithContext(ctx, s.path)
	switch {
	case err != nil:
		return nil, markDeadToken(ctx, client, issuerError("reading "+s.path, err))
	case reply == nil:
		return nil, tokensource.Permanent(fmt.Errorf("there is no secret at %s", s.path))
	}

	var value T
	data, err := json.Marshal(reply.Data)
	if err != nil || json.Unmarshal(data, &value) != nil || reflect.ValueOf(&value).Elem().IsZero() { // their errors may quote the secret
		return nil, tokensource.RetryAfter(tokensource.Permanent(fmt.Errorf("the data at %s does not fit %T", s.path, value)), wrongTypePause)
	}
	if reply.LeaseID == "" {
		return &lease[T]{value: value}, nil // any duration is only a hint
	}
	l := newLease(value, asked, reply.LeaseDuration)
	l.id, l.owner = reply.LeaseID, client.Token()
	return l, nil
}
