package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/pattern"
	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/tokensource"
)

// AzureOptions say which token to ask az for. The zero value asks for Resource
// Manager, as the account that az has selected.
type AzureOptions struct {
	// Scope is one scope, such as "https://vault.azure.net/.default". A bare
	// resource, such as "https://vault.azure.net", means its default scope.
	Scope string

	// Tenant is an ID or a domain name. With Subscription it must be an ID,
	// and the subscription must belong to it.
	Tenant string

	// Subscription is an ID or a name. It selects the account and its tenant.
	Subscription string
}

// Azure returns a Source of tokens from the Azure CLI, az.
//
// It stays on the tenant, subscription and user of its first token, even if
// someone runs "az account set" meanwhile. To keep several scopes on one
// account, use an [AzureAccount].
//
// az cannot be made to skip its cache, so it repeats a token until about five
// minutes of it are left.
func Azure(opts AzureOptions) tokensource.Source[string] { return new(AzureAccount).Source(opts) }

// An AzureAccount keeps several Sources on one account of az, however late
// each is first used. The zero value is ready. It is safe for concurrent use
// and must not be copied.
type AzureAccount struct {
	mu       sync.Mutex
	pins     map[azSelector]*azPin
	accounts map[string]identity // by tenant, in lower case: the first account seen there that has a subscription
}

// azSelector is what chooses an account, in lower case.
type azSelector struct{ tenant, subscription string }

type azPin struct {
	lock contextLock // held over a fetch, so that the second sees the account of the first
	pin
}

// Source is like [Azure]. All of a's Sources that have the same Tenant and
// Subscription stay on the account of the first token that any of them got.
// One with only a Tenant joins an account that a has already used in that tenant.
func (a *AzureAccount) Source(opts AzureOptions) tokensource.Source[string] {
	opts = AzureOptions{Scope: input.Trim(opts.Scope), Tenant: input.Trim(opts.Tenant), Subscription: input.Trim(opts.Subscription)}
	pin := a.pinFor(azSelector{strings.ToLower(opts.Tenant), strings.ToLower(opts.Subscription)})
	return sealed.Source("azure cli", func(ctx context.Context) (tokensource.Token[string], error) {
		if account, ok := a.accountIn(opts.Tenant); ok && opts.Subscription == "" {
			pin.hold(account) // given only the tenant, az may answer as another user
		}
		token, err := pin.token(ctx, opts)
		if err == nil {
			a.rememberAccount(*pin.get())
		}
		return token, err
	})
}

func (a *AzureAccount) accountIn(tenant string) (identity, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	account, ok := a.accounts[strings.ToLower(tenant)]
	return account, ok
}

func (a *AzureAccount) rememberAccount(who identity) {
	a.mu.Lock()
	defer a.mu.Unlock()
	tenant := strings.ToLower(who.tenant)
	if _, known := a.accounts[tenant]; !known && tenant != "" && who.subscription != "" {
		a.accounts[tenant] = who
	}
}

func (a *AzureAccount) pinFor(selector azSelector) *azPin {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pins == nil {
		a.pins, a.accounts = map[azSelector]*azPin{}, map[string]identity{}
	}
	if a.pins[selector] == nil {
		a.pins[selector] = &azPin{lock: make(contextLock, 1)}
	}
	return a.pins[selector]
}

func (p *azPin) token(ctx context.Context, opts AzureOptions) (tokensource.Token[string], error) {
	if err := opts.check(); err != nil {
		return tokensource.Token[string]{}, err
	}
	if err := p.lock.acquire(ctx, "az"); err != nil {
		return tokensource.Token[string]{}, err
	}
	defer p.lock.release()

	first := p.get()
	token, err := p.fetch(ctx, opts.program(first), opts.identify)
	if err != nil && first != nil && unknownSubscription().MatchString(err.Error()) {
		// It was there before, so the login that had it has ended.
		return token, &tokensource.ExpiredTokenError{
			Err:  fmt.Errorf("az is no longer logged in to subscription %s", first.subscription),
			Hint: hintAz,
		}
	}
	return token, err
}

var (
	guid       = pattern.Lazy(`(?i)^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$`)
	tenantName = pattern.Lazy(`^[\w.-]*$`)
)

func (o AzureOptions) check() error {
	if !tenantName().MatchString(o.Tenant) { // it goes into a hint that people paste into a shell
		return tokensource.Permanent(fmt.Errorf("the tenant %q is neither an ID nor a domain name", o.Tenant))
	}
	if o.Tenant != "" && o.Subscription != "" && !guid().MatchString(o.Tenant) {
		return tokensource.Permanent(errors.New("with a subscription, give the tenant's ID rather than its name, or leave it out"))
	}
	return cmp.Or(checkScope(o.Scope), checkValues(o.Scope, o.Tenant, o.Subscription))
}

func checkScope(scope string) error {
	if strings.ContainsAny(scope, " ,") {
		return tokensource.Permanent(fmt.Errorf("%q is a list, and a Source takes one scope", scope))
	}
	return nil
}

// bareResource matches an application's ID, or a URI with no permission in its path.
var bareResource = pattern.Lazy(`^(?:[\da-fA-F-]{36}|\w+://[^/]+/?)$`)

func fullScope(scope string) string {
	if bareResource().MatchString(scope) {
		return scope + "/.default"
	}
	return scope
}

// program returns the call to az, for the first token's account if there is one.
func (o AzureOptions) program(first *identity) Program {
	args := []string{"account", "get-access-token", "--output", "json"}
	hint := hintAz
	// An old az has no --scope, and --resource says the same of a default scope.
	if resource, ok := strings.CutSuffix(fullScope(o.Scope), "/.default"); ok {
		args = append(args, "--resource", resource)
	} else if o.Scope != "" {
		args = append(args, "--scope", o.Scope)
	}

	// az takes one of the two. A subscription fixes the tenant and the user,
	// and is the only one that a managed identity accepts.
	tenant, subscription := o.Tenant, o.Subscription
	if first != nil {
		tenant, subscription = cmp.Or(tenant, first.tenant), cmp.Or(first.subscription, subscription)
	}
	if subscription != "" {
		args = append(args, "--subscription", subscription)
	} else if tenant != "" {
		args = append(args, "--tenant", tenant)
	}
	if o.Tenant != "" {
		hint = fmt.Sprintf("run %q", "az login --tenant "+o.Tenant)
	}
	return Program{Path: "az", Args: args, Hint: hint}
}

// identify says whose r is. az is not told Tenant along with Subscription, so
// that is checked here.
func (o AzureOptions) identify(r reply) (identity, error) {
	who := entraIdentity(r.token.Value)
	who.tenant, who.subscription = cmp.Or(string(r.Tenant), who.tenant), string(r.Subscription)
	if o.Subscription != "" && who.difference(identity{tenant: o.Tenant}) != "" {
		return identity{}, tokensource.Permanent(fmt.Errorf("subscription %q belongs to tenant %s, not %s", o.Subscription, who.tenant, o.Tenant))
	}
	return who, nil
}
