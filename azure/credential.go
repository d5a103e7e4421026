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
// It keeps a Renewer for each set of scopes, tenant and CAE flag, in a
// [tokensource.Group]. So they share a limit on fetches, back off as one when
// Entra is down, and are dropped once their tokens have expired unused.
type Credential struct {
	login      login
	group      *tokensource.Group[tokenKey, string]
	issued     *issuedTokens // a pointer, which fmt does not follow
	challenges challenges
}

func newCredential(l login, options []tokensource.Option) *Credential {
	c := &Credential{login: l, issued: new(issuedTokens)}
	c.group = tokensource.NewGroup(func(key tokenKey) tokensource.Source[string] { return source{c, key} }, slices.Concat(l.defaults, options)...)
	return c
}

// GetToken returns a usable token, at once if one is held. It waits and fails
// as [tokensource.Renewer.Token] does. RefreshOn is the time of the next
// renewal, so that a client's own cache follows the same schedule.
//
// A request with Claims counts as a refusal of the held token, and gets a
// replacement that was fetched with those claims. Callers who wait at the same
// time share it. Refusals and challenges together cause at most 12 fetches a
// minute. Past that, GetToken repeats the held token if it was fetched with the
// same claims, and otherwise waits its turn.
func (c *Credential) GetToken(ctx context.Context, request policy.TokenRequestOptions) (azcore.AccessToken, error) {
	var (
		token tokensource.Token[string]
		err   error
	)
	key := keyFor(request)
	if request.Claims == "" {
		token, err = c.group.Renewer(key).Token(ctx)
	} else {
		token, err = c.tokenWith(ctx, key, request.Claims)
	}
	if err != nil {
		return azcore.AccessToken{}, err
	}
	c.issued.handOut(key, token.Value, token.Expiry)
	return azcore.AccessToken{Token: token.Value, ExpiresOn: token.Expiry, RefreshOn: token.RenewAt}, nil
}

// Renewer returns the Renewer behind request's tokens, for its WindDown and
// Status methods or for a [tokensource.Transport]. It does no I/O and ignores
// Claims. The Renewer belongs to c, so do not close it.
//
// The Azure SDK's clients always set EnableCAE. To get the Renewer that one of
// them uses, set it too and give the same scopes. For a Transport, leave it off,
// since that answers no claims challenges.
func (c *Credential) Renewer(request policy.TokenRequestOptions) *tokensource.Renewer[string] {
	return c.group.Renewer(keyFor(request))
}

// Close closes all of c's Renewers, and later calls fail. It is
// optional, since a Renewer that nobody uses goes quiet. It may be called more
// than once, and always returns nil.
func (c *Credential) Close() error { return c.group.Close() }

// Format prints the kind of login, such as "azure client secret", whatever
// the verb.
func (c *Credential) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, c.login.name) }
