package azure

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/credfresh/credfresh/tokensource"
)

// A tokenKey stands for all requests that one token can serve.
type tokenKey struct {
	scopes string // sorted, one to a line
	tenant string
	cae    bool
}

func keyFor(request policy.TokenRequestOptions) tokenKey {
	scopes := request.Scopes
	if len(scopes) > 1 {
		scopes = slices.Compact(slices.Sorted(slices.Values(scopes)))
	}
	return tokenKey{strings.Join(scopes, "\n"), request.TenantID, request.EnableCAE}
}

// String is what a Group adds to a member's name: nothing, since a source
// names itself in full.
func (tokenKey) String() string { return "" }

// A source is a Credential's login bound to one key.
type source struct {
	cred *Credential
	key  tokenKey
}

func (s source) String() string {
	name := s.cred.login.name
	if s.key.scopes != "" {
		name += " for " + strings.ReplaceAll(s.key.scopes, "\n", " ")
	}
	if s.key.tenant != "" {
		name += " in tenant " + s.key.tenant
	}
	return name
}

func (s source) Token(ctx context.Context) (tokensource.Token[string], error) {
	if s.key.scopes == "" {
		return tokensource.Token[string]{}, tokensource.Permanent(errors.New("the request names no scope"))
	}
	last := s.cred.issued.latest(s.key)
	claims := s.cred.challenges.pending(s.key, last.claims)
	token, err := s.fetch(ctx, claims, last.value)
	if err != nil && claims != "" && last.value != "" && takesNoClaims(err) {
		// Only a new login can meet the challenge, and there may have been one.
		if next, failure := s.fetch(ctx, "", last.value); failure == nil && next.Value != last.value {
			token, err = next, nil
		}
	}
	if err != nil || token.Value == "" {
		return token, err
	}

	s.cred.issued.fetched(s.key, issuedToken{token.Value, claims}, token.Expiry)
	if waiting := s.cred.challenges.pending(s.key, claims); token.Value != last.value && waiting != "" && waiting != claims {
		token.Cached = true // it lacks a caller's claims, so it must not use up their replacement
	}
	return token, nil
}

func (s source) fetch(ctx context.Context, claims, held string) (tokensource.Token[string], error) {
	return s.cred.login.fetch(ctx, policy.TokenRequestOptions{
		Scopes: strings.Split(s.key.scopes, "\n"), TenantID: s.key.tenant, EnableCAE: s.key.cae, Claims: claims,
	}, held)
}

// takesNoClaims reports whether err is a command's refusal to ask for claims.
func takesNoClaims(err error) bool { return strings.Contains(err.Error(), "additional claims") }
