package azuresdk_test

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
	eitherLogin(t, func(t *testing.T, c *fakecloud.Cloud, cred *azure.Credential) {
		var refusals []string
		options := &azsecrets.ClientOptions{}
		options.PerRetryPolicies = append(options.PerRetryPolicies, cred.Policy())
		options.Transport = transportFunc(func(req *http.Request) (*http.Response, error) {
			token, code := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "), "IDX10223"
			if c.Issuer.Valid(token) {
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
		require.NoError(t, err)

		for i, value := range []string{"first", "second", "third"} {
			if i == 1 {
				c.Issuer.Revoke()
			}
			echoed, err := client.SetSecret(t.Context(), "name", azsecrets.SetSecretParameters{Value: &value}, nil)
			require.NoError(t, err)
			assert.Equal(t, value, *echoed.Value)
		}
		assert.Equal(t, []string{"AKV10000", "IDX10223"}, refusals)
		assert.Equal(t, "https://vault.invalid/.default", c.Issuer.Requests()[1].Scope)
	})
}
