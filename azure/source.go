package azure

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/credfresh/credfresh/tokensource"
)

// A source is a login bound to one request.
type source struct {
	login   login
	request policy.TokenRequestOptions // without claims

	mu      sync.Mutex // covers the rest
	last    fetched
	demands map[string]int // how many callers wait for each set of claims
}

// fetched is a token and the claims that it was asked for with.
type fetched struct{ token, claims string }

func (s *source) String() string {
	name := s.login.name
	if len(s.request.Scopes) > 0 {
		name += " for " + strings.Join(s.request.Scopes, " ")
	}
	if s.request.TenantID != "" {
		name += " in tenant " + s.request.TenantID
	}
	return name
}

func (s *source) Token(ctx context.Context) (tokensource.Token[string], error) {
	if len(s.request.Scopes) == 0 {
		return tokensource.Token[string]{}, tokensource.Permanent(errors.New("the request names no scope"))
	}
	request, last := s.request, s.latest()
	request.Claims = s.demanded(last.claims)
	token, err := s.login.fetch(ctx, request, last.token)
	if err != nil && request.Claims != "" && last.token != "" && takesNoClaims(err) {
		// Only a new login can meet the challenge, and there may have been one.
		if next, failure := s.login.fetch(ctx, s.request, last.token); failure == nil && next.Value != last.token {
			token, err = next, nil
		}
	}
	if err != nil || token.Value == last.token {
		return token, err
	}

	s.mu.Lock()
	s.last = fetched{token.Value, request.Claims}
	s.mu.Unlock()
	if waiting := s.demanded(request.Claims); waiting != "" && waiting != request.Claims {
		token.Cached = true // it lacks a caller's claims, so it must not use up their replacement
	}
	return token, nil
}

// takesNoClaims reports whether err is a command's refusal to ask for claims.
func takesNoClaims(err error) bool { return strings.Contains(err.Error(), "additional claims") }

func (s *source) latest() fetched {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

// demand makes fetches carry claims until withdraw is called. They must not
// outlast the caller, since claims that cannot be met would fail every renewal.
func (s *source) demand(claims string) (withdraw func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.demands[claims]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.demands[claims]--; s.demands[claims] == 0 {
			delete(s.demands, claims)
		}
	}
}

// demanded returns claims that a caller waits for, if any. Those just served
// come last.
func (s *source) demanded(served string) (claims string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for claims = range s.demands {
		if claims != served {
			break
		}
	}
	return claims
}
