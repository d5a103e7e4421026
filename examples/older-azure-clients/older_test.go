package older_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/go-autorest/autorest"
	autorestazure "github.com/Azure/go-autorest/autorest/azure"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	older "github.com/credfresh/credfresh/examples/older-azure-clients"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

var resource = map[string]string{"location": "westeurope"}

// createWithAutorest does what a generated client's create and wait do.
func createWithAutorest(ctx context.Context, renewer *tokensource.Renewer[string], cloud *fakecloud.Cloud) error {
	c := autorest.NewClientWithUserAgent("test")
	older.UseWithAutorest(&c, renewer, cloud)
	req, err := autorest.Prepare((&http.Request{}).WithContext(ctx),
		autorest.AsPut(), autorest.WithBaseURL(fakecloud.MemoryURL), autorest.WithPath(fakecloud.ResourceID), autorest.WithJSON(resource))
	if err != nil {
		return err
	}
	resp, err := c.Send(req, autorestazure.DoRetryWithRegistration(c))
	if err != nil {
		return err
	}
	future, err := autorestazure.NewFutureFromResponse(resp)
	if err != nil {
		return err
	}
	return future.WaitForCompletionRef(ctx, c)
}

// withCreate runs test in virtual time, with a first token already held and a
// create that takes three hours.
func withCreate(t *testing.T, test func(t *testing.T, cloud *fakecloud.Cloud, create func() error)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fakecloud.New(fakecloud.Options{OperationTime: 3 * time.Hour, PollInterval: 45 * time.Second})
		cred, err := azure.NewCredential(azure.Config{
			TenantID: fakecloud.TenantID, ClientID: fakecloud.ClientID, ClientSecret: fakecloud.ClientSecret,
			ClientOptions: azcore.ClientOptions{Transport: cloud}, DisableInstanceDiscovery: true,
		})
		require.NoError(t, err)
		defer cred.Close()
		renewer := cred.Renewer(policy.TokenRequestOptions{Scopes: []string{"https://management.azure.com/.default"}})
		_, err = renewer.Token(t.Context())
		require.NoError(t, err)

		ctx, cancel := context.WithTimeout(t.Context(), 6*time.Hour)
		defer cancel()
		test(t, cloud, func() error { return createWithAutorest(ctx, renewer, cloud) })
	})
}

func TestAThreeHourCreateEndsWithNoRefusal(t *testing.T) {
	withCreate(t, func(t *testing.T, cloud *fakecloud.Cloud, create func() error) {
		start := time.Now()
		require.NoError(t, create())
		assert.GreaterOrEqual(t, time.Since(start), 3*time.Hour)
		assert.Zero(t, cloud.ARM.Refusals())
		assert.Len(t, cloud.Issuer.Requests(), 5)
	})
}

func TestARefusedPutAndARefusedPollAreReplayed(t *testing.T) {
	withCreate(t, func(t *testing.T, cloud *fakecloud.Cloud, create func() error) {
		cloud.Issuer.Revoke()
		time.AfterFunc(10*time.Minute, cloud.Issuer.Revoke)
		require.NoError(t, create())
		assert.Equal(t, 2, cloud.ARM.Refusals())
	})
}

// go-autorest's poller tries three more times, which takes 3.5 minutes.
func TestALapsedSecretEndsThePollSoonAfterTheToken(t *testing.T) {
	withCreate(t, func(t *testing.T, cloud *fakecloud.Cloud, create func() error) {
		start := time.Now()
		cloud.Issuer.EndLogin()
		err := create()
		assert.ErrorContains(t, err, "AADSTS7000222")
		assert.ErrorContains(t, err, "create a new client secret")
		assert.WithinRange(t, time.Now(), start.Add(time.Hour), start.Add(64*time.Minute))
	})
}

func TestALoginThatHasEndedIsNotRetried(t *testing.T) {
	withCreate(t, func(t *testing.T, cloud *fakecloud.Cloud, create func() error) {
		start := time.Now()
		cloud.Issuer.EndLogin()
		cloud.Issuer.Revoke()
		assert.ErrorContains(t, create(), "AADSTS7000222")
		assert.Zero(t, time.Since(start))
	})
}
