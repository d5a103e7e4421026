package azure

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/credfresh/credfresh/tokensource"
)

// A login is one way of getting tokens, for any scope and tenant.
type login struct {
	name     string
	defaults []tokensource.Option // the user's own come later and win
	open     func(policy.TokenRequestOptions) fetchFunc
}

// A fetchFunc gets one token, and tries to get another than held, which is
// empty the first time.
type fetchFunc func(ctx context.Context, held string) (tokensource.Token[string], error)

// failing returns a fetchFunc for a request that no fetch can satisfy.
func failing(err error) fetchFunc {
	return func(context.Context, string) (tokensource.Token[string], error) {
		return tokensource.Token[string]{}, err
	}
}

// A source is a login bound to one request.
type source struct {
	name  string
	fetch fetchFunc

	latest  atomic.Pointer[string]                    // the token last returned; never nil
	offered atomic.Pointer[tokensource.Token[string]] // if set, the next answer
}

func (l login) source(request policy.TokenRequestOptions) *source {
	s := &source{name: l.name}
	s.latest.Store(new(string))
	if len(request.Scopes) == 0 {
		s.fetch = failing(tokensource.Permanent(errors.New("the request names no scope")))
		return s
	}
	s.name += " for " + strings.Join(request.Scopes, " ")
	if request.TenantID != "" {
		s.name += " in tenant " + request.TenantID
	}
	if request.Claims != "" {
		s.name += " with claims"
	}
	s.fetch = l.open(request)
	return s
}

func (s *source) String() string { return s.name }

func (s *source) Token(ctx context.Context) (token tokensource.Token[string], err error) {
	if offered := s.offered.Swap(nil); offered != nil {
		token = *offered
	} else if token, err = s.fetch(ctx, *s.latest.Load()); err != nil {
		return token, err
	}
	s.latest.Store(&token.Value)
	return token, nil
}
