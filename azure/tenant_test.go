package azure_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

func TestAuxiliaryTenantsTokensAreRenewedToo(t *testing.T) {
	inWorld(t, func(w *world) {
		config := w.config()
		config.ClientSecret, config.AuxiliaryTenants = fakecloud.ClientSecret, []string{"one.test", "two.test"}
		options := &arm.ClientOptions{AuxiliaryTenants: config.AuxiliaryTenants}
		options.Transport = transportFunc(func(req *http.Request) (*http.Response, error) {
			tokens := strings.Split(req.Header.Get("X-Ms-Authorization-Auxiliary"), ", ")
			assert.Len(w, tokens, 2)
			for _, token := range tokens {
				assert.True(w, w.Issuer.Valid(strings.TrimPrefix(token, "Bearer ")))
			}
			return w.Do(req)
		})
		w.keepBusy(w.login(config), options)

		fetches := map[string]int{}
		for _, r := range w.Issuer.Requests() {
			fetches[r.Tenant]++
		}
		assert.Equal(w, map[string]int{fakecloud.TenantID: 3, "one.test": 3, "two.test": 3}, fetches)
	})
}

func TestAuxiliaryTokensKilledEarlyCostOneRefusalInAll(t *testing.T) {
	inWorld(t, func(w *world) {
		config, refusals := w.config(), 0
		config.ClientSecret, config.AuxiliaryTenants = fakecloud.ClientSecret, []string{"one.test"}
		options := &arm.ClientOptions{AuxiliaryTenants: config.AuxiliaryTenants}
		options.Transport = transportFunc(func(req *http.Request) (*http.Response, error) {
			if !w.Issuer.Valid(strings.TrimPrefix(req.Header.Get("X-Ms-Authorization-Auxiliary"), "Bearer ")) {
				refusals++
				return replying(http.StatusUnauthorized, armExpired)(req)
			}
			return w.Do(req)
		})
		w.at(630*time.Second, w.Issuer.Revoke)
		w.keepBusy(w.login(config), options)
		assert.Equal(w, 1, refusals+w.ARM.Refusals())
	})
}

func TestATenantThatWasNotAllowedIsNeverAsked(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		for _, tenant := range []string{"other.test", "not a tenant"} {
			_, err := cred.GetToken(w.Context(), policy.TokenRequestOptions{Scopes: armRequest.Scopes, TenantID: tenant})
			assert.True(w, tokensource.IsFatal(err), err)
		}
		assert.Empty(w, w.Issuer.Requests())
	})
}

func TestAStarAllowsAnyTenant(t *testing.T) {
	inWorld(t, func(w *world) {
		setenv(w, application)
		setenv(w, env{"ARM_CLIENT_SECRET": fakecloud.ClientSecret, "AZURE_ADDITIONALLY_ALLOWED_TENANTS": "*"})
		w.token(w.envLogin(), policy.TokenRequestOptions{Scopes: armRequest.Scopes, TenantID: "other.test"})
		assert.Equal(w, "other.test", w.Issuer.Requests()[0].Tenant)
	})
}
