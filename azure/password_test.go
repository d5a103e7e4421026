package azure_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/tokensource"
)

// A passwordRefuser is an Entra that turns down every password.
type passwordRefuser struct{ refused int }

func (p *passwordRefuser) Do(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	switch path := req.URL.Path; {
	case strings.HasSuffix(path, "openid-configuration"):
		fmt.Fprintf(w, `{"issuer":"%s/v2.0","authorization_endpoint":"%[1]s/oauth2/v2.0/authorize","token_endpoint":"%[1]s/oauth2/v2.0/token"}`,
			"https://"+req.URL.Host+"/tenant")
	case strings.Contains(strings.ToLower(path), "userrealm"):
		fmt.Fprint(w, `{"account_type":"Managed","domain_name":"example.test","cloud_instance_name":"x","cloud_audience_urn":"x"}`)
	default:
		p.refused++
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error":"invalid_grant","error_description":"AADSTS50126: Error validating credentials due to invalid username or password."}`)
	}
	resp := w.Result()
	resp.Request = req
	return resp, nil
}

//nolint:staticcheck // programs still use this credential
func TestWrapLocksNoAccountWithAStalePassword(t *testing.T) {
	for _, chained := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var entra passwordRefuser
			var inner azcore.TokenCredential
			inner, err := azidentity.NewUsernamePasswordCredential("tenant", "client", "user@example.test", "stale",
				&azidentity.UsernamePasswordCredentialOptions{ClientOptions: azcore.ClientOptions{Transport: &entra}, DisableInstanceDiscovery: true})
			require.NoError(t, err)
			if chained {
				inner, err = azidentity.NewChainedTokenCredential([]azcore.TokenCredential{inner}, nil)
				require.NoError(t, err)
			}
			cred := azure.Wrap(inner, tokensource.WithLogger(slog.New(slog.DiscardHandler)))
			defer cred.Close()

			for i := range 90 {
				_, err := cred.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: []string{fmt.Sprintf("api://%d/.default", i%3)}})
				require.ErrorContains(t, err, "AADSTS50126")
				time.Sleep(10 * time.Second)
			}
			assert.Equal(t, 4, entra.refused)
		})
	}
}

// A slowCredential takes a second for each token.
type slowCredential struct{}

func (slowCredential) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	time.Sleep(time.Second)
	return azcore.AccessToken{Token: "example", ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func TestTheScopesOfAChainWithNoPasswordDoNotWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chain, err := azidentity.NewChainedTokenCredential([]azcore.TokenCredential{slowCredential{}}, nil)
		require.NoError(t, err)
		cred := azure.Wrap(chain)
		defer cred.Close()

		var callers sync.WaitGroup
		began := time.Now()
		for i := range 10 {
			callers.Go(func() {
				_, err := cred.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: []string{fmt.Sprintf("api://%d/.default", i)}})
				assert.NoError(t, err)
			})
		}
		callers.Wait()
		assert.LessOrEqual(t, time.Since(began), 2*time.Second, "the chain itself lets its first call go alone")
	})
}
