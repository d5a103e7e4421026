package azure

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/credfresh/credfresh/tokensource"
)

var tenantShape = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*$`)

// checkTenants does not quote a bad value, which could be a misplaced secret.
func (c Config) checkTenants() error {
	var errs []error
	check := func(v variable, tenants []string, also string) {
		if slices.ContainsFunc(tenants, func(t string) bool { return t != also && !tenantShape.MatchString(t) }) {
			errs = append(errs, fmt.Errorf("%v holds something other than a tenant's ID or domain name", v))
		}
	}
	check(varTenant, []string{c.TenantID}, "")
	check(varAuxiliary, c.AuxiliaryTenants, "")
	check(varAllowed, c.AdditionallyAllowedTenants, "*")
	return errors.Join(errs...)
}

// tenantFor returns the tenant to ask, which is empty only if neither c nor
// request has one. A server's challenge can name a tenant, so the request's
// must be one that c allows.
func (c Config) tenantFor(request policy.TokenRequestOptions) (string, error) {
	tenant, others := request.TenantID, slices.Concat(c.AuxiliaryTenants, c.AdditionallyAllowedTenants)
	switch {
	case tenant == "" || strings.EqualFold(tenant, c.TenantID):
		return c.TenantID, nil
	case !tenantShape.MatchString(tenant):
		return "", tokensource.Permanent(errors.New("the requested tenant is not an ID or a domain name"))
	case c.TenantID == "" && len(others) == 0,
		slices.ContainsFunc(others, func(t string) bool { return t == "*" || strings.EqualFold(t, tenant) }):
		return tenant, nil
	default:
		return "", tokensource.Permanent(fmt.Errorf("that tenant is in neither %v nor %v", varAuxiliary, varAllowed))
	}
}
