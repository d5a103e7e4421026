package azure

import (
	"context"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/credfresh/credfresh/tokensource"
)

// answerChallenge gets a token that has the request's claims.
//
// The slot's Renewer could answer from its cache or from a fetch that began
// without the claims. So a Renewer made for the occasion fetches the token,
// and the slot's takes it over afterwards.
func (c *Credential) answerChallenge(ctx context.Context, s *slot, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	once := tokensource.New(c.login.source(request), c.options...)
	defer once.Close()
	token, err := once.Token(ctx)
	if err != nil {
		return azcore.AccessToken{}, err
	}
	if s.adopt(ctx, token) {
		return c.handOut(s, token), nil
	}
	// Policy must not swap this token for the held one, so it is not told of
	// it, and the client is to ask again soon.
	return azcore.AccessToken{Token: token.Value, ExpiresOn: token.Expiry, RefreshOn: time.Now()}, nil
}

// adopt tries to make token the held one, and reports whether it now is. The
// Renewer may be busy with a fetch, or past its limit of replacements.
func (s *slot) adopt(ctx context.Context, token tokensource.Token[string]) bool {
	s.source.offered.Store(&token)
	defer s.source.offered.CompareAndSwap(&token, nil)
	held, err := s.renewer.Replace(ctx, tokensource.Token[string]{Value: *s.source.latest.Load()})
	return err == nil && held.Value == token.Value
}
