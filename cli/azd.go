package cli

import (
	"cmp"
	"context"

	"github.com/credfresh/credfresh/internal/input"
	"github.com/credfresh/credfresh/internal/sealed"
	"github.com/credfresh/credfresh/tokensource"
)

// AzureDeveloperOptions say which token to ask azd for. The zero value asks
// for Resource Manager, in the tenant of azd's current environment.
type AzureDeveloperOptions struct {
	Scope  string // as in [AzureOptions]
	Tenant string // an ID
}

// AzureDeveloper returns a Source of tokens from the Azure Developer CLI, azd.
//
// It stays on the tenant and user of its first token, if that is a JWT. Like
// az, azd repeats a token until a few minutes of it are left.
func AzureDeveloper(opts AzureDeveloperOptions) tokensource.Source[string] {
	scope, tenant := fullScope(input.Trim(opts.Scope)), input.Trim(opts.Tenant)
	var pin pin
	return sealed.Source("azure developer cli", func(ctx context.Context) (tokensource.Token[string], error) {
		if err := cmp.Or(checkScope(scope), checkValues(scope, tenant)); err != nil {
			return tokensource.Token[string]{}, err
		}
		first := cmp.Or(pin.get(), &identity{})
		args := []string{"auth", "token", "--output", "json", "--no-prompt"}
		if scope != "" {
			args = append(args, "--scope", scope)
		}
		if tenant := cmp.Or(tenant, first.tenant); tenant != "" {
			args = append(args, "--tenant-id", tenant)
		}
		return pin.fetch(ctx, Program{Path: "azd", Args: args}, azdIdentity)
	})
}

func azdIdentity(r reply) (identity, error) { return entraIdentity(r.token.Value), nil }
