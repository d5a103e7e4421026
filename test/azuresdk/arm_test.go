package azuresdk_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

// create runs a generated client's long-running operation to its end.
func create(t *testing.T, c *fakecloud.Cloud, cred azcore.TokenCredential, policies ...policy.Policy) error {
	options := &arm.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: c, PerRetryPolicies: policies}}
	options.Retry.MaxRetries = -1
	client, err := armresources.NewClient(fakecloud.SubscriptionID, cred, options)
	require.NoError(t, err)
	poller, err := client.BeginCreateOrUpdateByID(t.Context(), fakecloud.ResourceID, "2023-08-01", armresources.GenericResource{}, nil)
	require.NoError(t, err)
	_, err = poller.PollUntilDone(t.Context(), nil)
	return err
}

// A fixedToken claims never to expire.
type fixedToken string

func (f fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(f), ExpiresOn: time.Now().Add(24 * time.Hour)}, nil
}

func TestAGeneratedClientPollsACreateToItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := fakecloud.New(fakecloud.Options{OperationTime: 3 * time.Hour, PollInterval: time.Minute})
		start := time.Now()
		require.NoError(t, create(t, c, plainSecret(c)))
		assert.Equal(t, 3*time.Hour, time.Since(start))
		assert.Equal(t, []string{fakecloud.ResourceID}, c.ARM.Resources())
		assert.Zero(t, c.ARM.Refusals())
	})
}

func TestAPollDiesWithItsToken(t *testing.T) {
	for name, tc := range map[string]struct{ revokeAt, diesAt time.Duration }{
		"expired": {2 * time.Hour, time.Hour},
		"revoked": {90 * time.Second, 2 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := fakecloud.New(fakecloud.Options{OperationTime: 3 * time.Hour, PollInterval: time.Minute})
				token, _ := c.Issuer.Token("https://management.azure.com/.default")
				defer time.AfterFunc(tc.revokeAt, c.Issuer.Revoke).Stop()
				start := time.Now()

				var refusal *azcore.ResponseError
				require.ErrorAs(t, create(t, c, fixedToken(token)), &refusal)
				assert.Equal(t, "ExpiredAuthenticationToken", refusal.ErrorCode)
				assert.Equal(t, tc.diesAt, time.Since(start))
			})
		})
	}
}

func TestAChallengeReachesTheIssuerThroughTheSDK(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := fakecloud.New(fakecloud.Options{OperationTime: time.Minute})
		time.AfterFunc(15*time.Second, func() { c.Issuer.Challenge(`{"access_token":{"nbf":{"value":"946684815"}}}`) })
		require.NoError(t, create(t, c, plainSecret(c)))
		assert.Equal(t, 1, c.ARM.Refusals())
		require.Len(t, c.Issuer.Requests(), 2)
		assert.Contains(t, c.Issuer.Requests()[1].Claims, "946684815")
	})
}

func TestAGeneratedClientOutlivesItsTokensAndARevocation(t *testing.T) {
	eitherLogin(t, func(t *testing.T, c *fakecloud.Cloud, cred *azure.Credential) {
		time.AfterFunc(90*time.Minute+time.Second, c.Issuer.Revoke)
		require.NoError(t, create(t, c, cred, cred.Policy()))
		assert.Equal(t, []string{fakecloud.ResourceID}, c.ARM.Resources())
		assert.Equal(t, 1, c.ARM.Refusals())
	})
}

func TestAGeneratedClientReturnsTheEndOfTheLogin(t *testing.T) {
	eitherLogin(t, func(t *testing.T, c *fakecloud.Cloud, cred *azure.Credential) {
		time.AfterFunc(time.Minute, c.Issuer.EndLogin)
		assert.ErrorIs(t, create(t, c, cred, cred.Policy()), tokensource.ErrExpiredToken)
	})
}
