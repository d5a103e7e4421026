package azuresdk_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources"
	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/azure"
)

// calls returns one call of a generated client to a server that does no work,
// with the plain SDK, with a policy that does nothing, and with a Credential and
// its Policy.
func calls(tb testing.TB) (plain, empty, ours func()) {
	token := azcore.AccessToken{Token: strings.Repeat("t", 1800), ExpiresOn: time.Now().Add(time.Hour)}
	inner := credentialFunc(func(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) { return token, nil })
	call := func(cred azcore.TokenCredential, policies ...policy.Policy) func() {
		client := must(armresources.NewResourceGroupsClient("s", cred, &arm.ClientOptions{ClientOptions: azcore.ClientOptions{
			PerRetryPolicies: policies,
			Transport:        replying(http.StatusOK, `{"id":"/subscriptions/s/resourceGroups/g","name":"g","location":"westeurope"}`),
		}}))
		return func() { must(client.Get(tb.Context(), "g", nil)) }
	}
	cred := azure.Wrap(inner)
	tb.Cleanup(func() { _ = cred.Close() })
	return call(inner), call(inner, emptyPolicy{}), call(cred, cred.Policy())
}

type emptyPolicy struct{}

func (emptyPolicy) Do(req *policy.Request) (*http.Response, error) { return req.Next() }

// The one allocation is azcore's own, for each policy in a pipeline.
func TestThePolicyAddsOneAllocationToACall(t *testing.T) {
	plain, _, ours := calls(t)
	assert.LessOrEqual(t, testing.AllocsPerRun(500, ours), testing.AllocsPerRun(500, plain)+1)
}

func BenchmarkCall(b *testing.B) {
	plain, empty, ours := calls(b)
	b.Run("plain", func(b *testing.B) {
		for b.Loop() {
			plain()
		}
	})
	b.Run("empty policy", func(b *testing.B) {
		for b.Loop() {
			empty()
		}
	})
	b.Run("credfresh", func(b *testing.B) {
		for b.Loop() {
			ours()
		}
	})
}
