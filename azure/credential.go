package azure

import (
	"context"
	"fmt"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/credfresh/credfresh/tokensource"
)

// A Credential is an [azcore.TokenCredential] whose tokens are renewed in the
// background. It is safe for concurrent use, and one should serve all of a
// program's clients. Make one with [NewCredential] or [Wrap].
//
// It keeps a Renewer for each set of scopes, tenant and CAE flag, up to 256.
// Past that it forgets the one that was asked for longest ago.
type Credential struct {
	login login
	slots *slots
}

func newCredential(l login, options []tokensource.Option) *Credential {
	options = slices.Concat(l.defaults, options)
	return &Credential{l, newSlots(func(request policy.TokenRequestOptions) *slot {
		src := &source{login: l, request: request, demands: map[string]int{}}
		return &slot{key: keyOf(request), source: src, renewer: tokensource.New(src, options...)}
	})}
}

// GetToken returns a usable token, at once if one is held. It waits and fails
// as [tokensource.Renewer.Token] does. RefreshOn is the time of the next
// renewal, so that a client's own cache follows the same schedule.
//
// A request with Claims counts as a refusal of the held token, and gets a
// replacement that was fetched with those claims. Callers who wait at the same
// time share it.
func (c *Credential) GetToken(ctx context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	var (
		token tokensource.Token[string]
		err   error
	)
	s := c.slots.get(request)
	if request.Claims == "" {
		token, err = s.renewer.Token(ctx)
	} else {
		token, err = s.tokenWith(ctx, request.Claims)
	}
	if err != nil {
		return azcore.AccessToken{}, err
	}
	c.slots.remember(token.Value, s)
	return azcore.AccessToken{Token: token.Value, ExpiresOn: token.Expiry, RefreshOn: token.RenewAt}, nil
}

// Renewer returns the Renewer behind request's tokens, for its WindDown and
// Status methods or for a [tokensource.Transport]. It does no I/O and ignores
// Claims. The Renewer belongs to c, so do not close it.
//
// The Azure SDK's clients always set EnableCAE. To get the Renewer that one of
// them uses, set it too and give the same scopes.
func (c *Credential) Renewer(request policy.TokenRequestOptions) *tokensource.Renewer[string] {
	return c.slots.get(request).renewer
}

// Close closes the Renewers that c keeps, and later calls fail. It is
// optional, since a Renewer that nobody uses goes quiet. It may be called more
// than once, and always returns nil.
func (c *Credential) Close() error {
	for _, s := range c.slots.close() {
		_ = s.renewer.Close() // always nil
	}
	return nil
}

// Format prints the kind of login, such as "azure client secret", whatever
// the verb.
func (c *Credential) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, c.login.name) }
