package vault

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/credfresh/credfresh/tokensource"
)

type loginSource struct {
	credential *Credential
	method     api.AuthMethod
	latest     atomic.Pointer[lease[string]]
}

func (*loginSource) String() string { return "vault token" }

func (s *loginSource) Token(ctx context.Context) (tokensource.Token[string], error) {
	before := s.latest.Load()
	current, err := s.extend(ctx, before)
	if err == nil && (current == nil || current.nearItsEnd()) {
		successor, loginErr := s.logIn(ctx)
		current, err = current.orElse(ctx, before, successor, loginErr)
	}
	if err != nil {
		return tokensource.Token[string]{}, err
	}
	s.latest.Store(current)
	return current.token(), nil
}

// extend returns l as it stands afterwards, or nil if it is of no more use. A
// token that works is kept, since each login makes every [Secret] create a user.
func (s *loginSource) extend(ctx context.Context, l *lease[string]) (*lease[string], error) {
	if l == nil {
		return nil, nil
	}
	client, asked := s.credential.clientWith(l.value), time.Now()
	reply, err := client.Auth().Token().RenewSelfWithContext(ctx, 0)
	switch status := statusOf(err); {
	case err == nil && reply != nil && reply.Auth != nil:
		return l.extended(asked, reply.Auth.LeaseDuration), nil
	case err == nil, status == http.StatusBadRequest:
		return l, nil // it cannot be extended, and works until it expires
	case status == http.StatusForbidden && markDeadToken(ctx, client, err) == err: //nolint:errorlint // unchanged is unmarked
		return l, nil // its policy forbids it
	case status == http.StatusInternalServerError && l.nearItsEnd():
		return l, nil // Vault answers so for good once the user's policies have changed
	}
	if err = issuerError("extending the token", err); !tokensource.IsFatal(err) {
		return nil, err
	}
	return nil, nil
}

func (s *loginSource) logIn(ctx context.Context) (*lease[string], error) {
	if s.method == nil {
		return nil, tokensource.Permanent(errors.New("the auth method is nil"))
	}
	asked := time.Now()
	reply, err := s.credential.clientWith("").Auth().Login(ctx, s.method)
	switch {
	case err != nil && reply != nil && reply.Auth != nil && reply.Auth.MFARequirement != nil:
		return nil, tokensource.Permanent(errors.New("the login needs a second factor; use an auth method that needs no person"))
	case err != nil:
		return nil, issuerError("logging in", err)
	}
	return newLease(reply.Auth.ClientToken, asked, reply.Auth.LeaseDuration), nil
}
