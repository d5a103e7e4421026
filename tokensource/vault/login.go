package vault

import (
	"context"
	"errors"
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

// extend returns nil if there is no token that Vault will extend.
func (s *loginSource) extend(ctx context.Context, l *lease[string]) (*lease[string], error) {
	if l == nil {
		return nil, nil
	}
	asked := time.Now()
	reply, err := s.credential.clientWith(l.value).Auth().Token().RenewSelfWithContext(ctx, 0)
	if err != nil {
		if err = issuerError("extending the token", err); !tokensource.IsFatal(err) {
			return nil, err
		}
	}
	if err != nil || reply == nil || reply.Auth == nil {
		return nil, nil
	}
	return l.extended(asked, reply.Auth.LeaseDuration), nil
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
