package azure_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

// The real az renews tokens in test/interop/azuresdk.

func TestAzIsGivenATenantOrElseASubscription(t *testing.T) {
	fakeAz(t, `IFS=_; echo "{\"accessToken\":\"$*\",\"expires_on\":4102444800}"`) // the token is the arguments
	for _, tc := range []struct {
		config              azure.Config
		requested, has, not string
	}{
		{azure.Config{SubscriptionID: "sub"}, "", `--subscription.sub`, "--tenant"},
		{azure.Config{SubscriptionID: "sub", TenantID: "home.test"}, "", `--tenant.home`, "--subscription"},
		{azure.Config{SubscriptionID: "sub", TenantID: fakecloud.TenantID}, "", `--subscription.sub`, "--tenant"},
		{azure.Config{SubscriptionID: "home", TenantID: "home", AuxiliaryTenants: []string{"aux"}}, "aux", `--tenant.aux`, "home"},
	} {
		cred := must(azure.NewCredential(tc.config))
		token, err := cred.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: armRequest.Scopes, TenantID: tc.requested})
		require.NoError(t, err)
		assert.Regexp(t, tc.has, token.Token)
		assert.NotContains(t, token.Token, tc.not)
		require.NoError(t, cred.Close())
	}
}

// Key Vault's client names the tenant of its challenge, and may be the first to ask.
func TestThePinnedSubscriptionServesItsOwnTenant(t *testing.T) {
	fakeAz(t, `IFS=_; case "$*" in
	*--subscription*) echo "{\"accessToken\":\"$*\",\"tenant\":\"home\",\"subscription\":\"sub\"}";;
	*) echo "{\"accessToken\":\"$*\"}";; esac`)
	for tenant, want := range map[string]string{"HOME": "--subscription.sub$", "other": "--tenant.other$"} {
		cred := must(azure.NewCredential(azure.Config{SubscriptionID: "sub"}))
		token, err := cred.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: []string{"https://vault.test/.default"}, TenantID: tenant})
		require.NoError(t, err)
		assert.Regexp(t, want, token.Token)
		require.NoError(t, cred.Close())
	}
}

func TestWhatAzCannotDoFailsWithoutRunningIt(t *testing.T) {
	fakeAz(t, `echo '{"accessToken":"from-az","expires_on":4102444800}'`)
	cred := must(azure.NewCredential(azure.Config{TenantID: "home"}))
	defer cred.Close()
	for _, tc := range []struct {
		request    policy.TokenRequestOptions
		kind, text string
	}{
		{policy.TokenRequestOptions{Scopes: armRequest.Scopes, Claims: challenge}, "log in", `"az login"`},
		{policy.TokenRequestOptions{Scopes: armRequest.Scopes, TenantID: "other"}, "configuration", "ARM_AUXILIARY_TENANT_IDS"},
		{scopes("a", "b"), "configuration", "one scope"},
	} {
		_, err := cred.GetToken(t.Context(), tc.request)
		assert.Equal(t, tc.kind, kindOf(err))
		assert.ErrorContains(t, err, tc.text)
	}
}

func TestAChallengeToAzIsOverOnceThePersonHasLoggedInAgain(t *testing.T) {
	fakeAz(t, `echo "{\"accessToken\":\"$LOGIN\",\"expires_on\":4102444800}"`)
	for name, build := range map[string]func() *azure.Credential{
		"NewCredential": func() *azure.Credential { return must(azure.NewCredential(azure.Config{})) },
		"Wrap":          func() *azure.Credential { return azure.Wrap(must(azidentity.NewAzureCLICredential(nil))) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				cred := w.closing(build())
				w.Setenv("LOGIN", "first")
				_, _, err := send(cred, cred.Policy(), w.request(http.MethodGet), challenging(challenge), accepted)
				require.ErrorIs(w, err, tokensource.ErrExpiredToken)
				assert.ErrorContains(w, err, "az login")

				w.Setenv("LOGIN", "second")
				time.Sleep(time.Minute)
				server, _, err := send(cred, cred.Policy(), w.request(http.MethodGet), challenging(challenge), accepted)
				require.NoError(w, err)
				assert.Equal(w, []string{"Bearer first", "Bearer second"}, server.tokens)
			})
		})
	}
}
