// Package azuresdk tests package azure with the real az, over loopback TLS.
package azuresdk

import (
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/test/interop/azlogin"
	"github.com/credfresh/credfresh/tokensource"
)

// az never repeats a token that has under five minutes left. Refusals drive
// the renewals, so that the test does not depend on how fast az starts.
func TestTheRealAzRenewsTwiceAndThenSaysToLogIn(t *testing.T) {
	fake := fakecloud.New(fakecloud.Options{Lifetime: 4 * time.Minute})
	session := azlogin.User(t, fake)
	session.Setenv(t)
	cred, err := azure.NewCredential(azure.Config{SubscriptionID: fakecloud.SubscriptionID})
	require.NoError(t, err)
	defer cred.Close()

	options := &arm.ClientOptions{}
	options.Transport = session.Server.Client()
	options.PerRetryPolicies = []policy.Policy{cred.Policy()}
	options.Cloud.Services = map[cloud.ServiceName]cloud.ServiceConfiguration{
		cloud.ResourceManager: {Endpoint: session.Server.URL, Audience: session.Server.URL},
	}
	groups, err := armresources.NewResourceGroupsClient(fakecloud.SubscriptionID, cred, options)
	require.NoError(t, err)

	before := fake.ARM.Refusals()
	for renewals := range 3 {
		_, err := groups.CreateOrUpdate(t.Context(), "demo", armresources.ResourceGroup{}, nil)
		require.NoError(t, err)
		assert.Equal(t, renewals, fake.ARM.Refusals()-before)
		fake.Issuer.Revoke()
	}

	fake.Issuer.EndLogin()
	_, err = groups.Get(t.Context(), "demo", nil)
	var expired *tokensource.ExpiredTokenError
	require.ErrorAs(t, err, &expired)
	assert.Contains(t, expired.Hint, "az login")
	assert.ErrorContains(t, err, "AADSTS700082")
}
