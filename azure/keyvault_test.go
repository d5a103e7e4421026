package azure_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azsecrets"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
)

func TestKeyVaultsChallengeStillWorks(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		var refusals []string
		options := &azsecrets.ClientOptions{}
		options.PerRetryPolicies = append(options.PerRetryPolicies, cred.Policy())
		options.Transport = transportFunc(func(req *http.Request) (*http.Response, error) {
			token, code := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "), "IDX10223"
			if w.Issuer.Valid(token) {
				return &http.Response{StatusCode: http.StatusOK, Body: req.Body, Request: req}, nil
			}
			if token == "" {
				code = "AKV10000"
			}
			refusals = append(refusals, code)
			return replying(http.StatusUnauthorized, fmt.Sprintf(`{"error":{"code":"Unauthorized","message":%q}}`, code), "WWW-Authenticate",
				`Bearer authorization="`+fakecloud.MemoryURL+"/"+fakecloud.TenantID+`", resource="https://vault.invalid"`)(req)
		})
		client, err := azsecrets.NewClient("https://demo.vault.invalid", cred, options)
		require.NoError(w, err)

		for i, value := range []string{"first", "second", "third"} {
			if i == 1 {
				w.Issuer.Revoke()
			}
			echoed, err := client.SetSecret(w.Context(), "name", azsecrets.SetSecretParameters{Value: &value}, nil)
			require.NoError(w, err)
			assert.Equal(w, value, *echoed.Value)
		}
		assert.Equal(w, []string{"AKV10000", "IDX10223"}, refusals)
		assert.Equal(w, "https://vault.invalid/.default", w.Issuer.Requests()[1].Scope)
	})
}
