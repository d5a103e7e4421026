// Package authorizer keeps the tokens of hashicorp/go-azure-sdk's clients fresh.
//
// [Wrap] the authorizer that a provider already builds, or make one from an
// [azure.Credential] with [New]. Then call [Configure] where the provider calls
// a client's SetAuthorizer.
package authorizer

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/hashicorp/go-azure-sdk/sdk/auth"
	"github.com/hashicorp/go-azure-sdk/sdk/environments"
	"golang.org/x/oauth2"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/tokensource"
)

var _ auth.CachingAuthorizer = (*Authorizer)(nil)

// An Authorizer is an [auth.Authorizer] for one API, whose tokens are renewed in
// the background. It is safe for concurrent use, and one should serve all of
// that API's clients.
type Authorizer struct {
	cred     *azure.Credential
	ownsCred bool

	primary   policy.TokenRequestOptions
	auxiliary []policy.TokenRequestOptions // each gives a list of tokens, as splitTokens reads it
}

// New returns an Authorizer of cred's tokens for api. It does no I/O. cred must
// allow the auxiliary tenants, as it does those in its [azure.Config].
func New(cred *azure.Credential, api environments.Api, auxiliaryTenants ...string) (*Authorizer, error) {
	scope, err := environments.Scope(api)
	if err != nil {
		return nil, fmt.Errorf("authorizer: %w", err)
	}
	a := &Authorizer{cred: cred, primary: policy.TokenRequestOptions{Scopes: []string{*scope}}}
	for _, tenant := range auxiliaryTenants {
		a.auxiliary = append(a.auxiliary, policy.TokenRequestOptions{Scopes: a.primary.Scopes, TenantID: tenant})
	}
	return a, nil
}

// Token returns a usable token, at once if one is held. It waits and fails as
// [tokensource.Renewer.Token] does.
func (a *Authorizer) Token(ctx context.Context, _ *http.Request) (*oauth2.Token, error) {
	token, err := a.Renewer().Token(ctx)
	if err != nil {
		return nil, err
	}
	return bearer(token), nil
}

// AuxiliaryTokens returns a usable token for each auxiliary tenant, as Token does.
func (a *Authorizer) AuxiliaryTokens(ctx context.Context, _ *http.Request) ([]*oauth2.Token, error) {
	lists, err := a.auxiliaryLists(ctx)
	return splitTokens(lists), err
}

// InvalidateCachedTokens replaces the tokens, as a provider may want after it has
// changed its own roles. It waits for them, within the limits of
// [tokensource.Renewer.Replace].
func (a *Authorizer) InvalidateCachedTokens() error {
	ctx := context.Background()
	token, err := a.Renewer().Token(ctx)
	if err != nil {
		return err
	}
	lists, err := a.auxiliaryLists(ctx)
	if err != nil {
		return err
	}
	if _, err := a.Renewer().Replace(ctx, token); err != nil {
		return err
	}
	return a.replaceAuxiliary(ctx, lists)
}

// Renewer returns the Renewer behind Token, for its WindDown and Status methods.
// It belongs to a, so do not close it.
func (a *Authorizer) Renewer() *tokensource.Renewer[string] { return a.cred.Renewer(a.primary) }

// Close stops an Authorizer from [Wrap], and its later calls fail. One from [New]
// works until its Credential is closed. Close is optional, since a Renewer that
// nobody uses goes quiet. It always returns nil.
func (a *Authorizer) Close() error {
	if !a.ownsCred {
		return nil
	}
	return a.cred.Close()
}

func (a *Authorizer) auxiliaryLists(ctx context.Context) (lists []tokensource.Token[string], err error) {
	lists = make([]tokensource.Token[string], len(a.auxiliary))
	for i, request := range a.auxiliary {
		if lists[i], err = a.cred.Renewer(request).Token(ctx); err != nil {
			return nil, err
		}
	}
	return lists, nil
}

func (a *Authorizer) replaceAuxiliary(ctx context.Context, lists []tokensource.Token[string]) error {
	for i, list := range lists {
		if list.Value == emptyList {
			continue
		}
		if _, err := a.cred.Renewer(a.auxiliary[i]).Replace(ctx, list); err != nil {
			return err
		}
	}
	return nil
}

// A wrapped authorizer fetches all its auxiliary tokens at once, so one Renewer
// holds them, with spaces between. A Renewer cannot hold an empty string.
const emptyList = "(no auxiliary tenants)"

func splitTokens(lists []tokensource.Token[string]) (tokens []*oauth2.Token) {
	for _, list := range lists {
		if list.Value == emptyList {
			continue
		}
		for value := range strings.FieldsSeq(list.Value) {
			tokens = append(tokens, bearer(tokensource.Token[string]{Value: value, Expiry: list.Expiry}))
		}
	}
	return tokens
}

func bearer(token tokensource.Token[string]) *oauth2.Token {
	return &oauth2.Token{AccessToken: token.Value, TokenType: "Bearer", Expiry: token.Expiry}
}
