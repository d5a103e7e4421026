package pluginsdk_test

import (
	"io"
	"log"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-azure-sdk/sdk/auth"
	"github.com/hashicorp/go-azure-sdk/sdk/environments"
	"github.com/hashicorp/terraform-plugin-sdk/v2/terraform"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/test/pluginsdk"
)

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard) // both SDKs log each request
	os.Exit(m.Run())
}

func environment(url string) environments.Environment {
	return environments.Environment{
		Authorization:   &environments.Authorization{LoginEndpoint: url},
		ResourceManager: environments.ResourceManagerAPI(url),
	}
}

func withSecret() auth.Credentials {
	return auth.Credentials{
		Environment: environment(fakecloud.MemoryURL), EnableAuthenticatingUsingClientSecret: true,
		TenantID: fakecloud.TenantID, ClientID: fakecloud.ClientID, ClientSecret: fakecloud.ClientSecret,
	}
}

// connect returns an API that reaches cloud in memory and holds a first token.
func connect(t *testing.T, cloud *fakecloud.Cloud, credentials auth.Credentials) *pluginsdk.API {
	usual := auth.Client
	auth.Client = cloud
	t.Cleanup(func() { auth.Client = usual })

	api, err := pluginsdk.Connect(t.Context(), credentials)
	require.NoError(t, err)
	api.Client.SetTransport(cloud)
	_, err = api.Renewer.Token(t.Context())
	require.NoError(t, err)
	return api
}

// An outcome is what Terraform gets from a create.
type outcome struct {
	id, failure string
	took        time.Duration
}

// apply creates the database through the plugin SDK.
func apply(t *testing.T, api *pluginsdk.API) (o outcome) {
	began, resource := time.Now(), pluginsdk.Database()
	plan, err := resource.Diff(t.Context(), nil, terraform.NewResourceConfigRaw(map[string]any{"path": fakecloud.ResourceID}), api)
	require.NoError(t, err)
	state, diags := resource.Apply(t.Context(), nil, plan, api)
	if state != nil {
		o.id = state.ID
	}
	if diags.HasError() {
		o.failure = diags[0].Summary
	}
	o.took = time.Since(began)
	return o
}

// inVirtualTime runs test on a cloud where a create takes three hours.
func inVirtualTime(t *testing.T, test func(t *testing.T, cloud *fakecloud.Cloud, api *pluginsdk.API)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fakecloud.New(fakecloud.Options{OperationTime: 3 * time.Hour})
		test(t, cloud, connect(t, cloud, withSecret()))
	})
}

func TestACreateOutlastsItsTokensARevocationAndAnOutage(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, cloud *fakecloud.Cloud, api *pluginsdk.API) {
		time.AfterFunc(39*time.Minute, func() { cloud.Issuer.Outage(17 * time.Minute) })
		time.AfterFunc(2*time.Hour, cloud.Issuer.Revoke)
		o := apply(t, api)
		assert.Empty(t, o.failure)
		assert.Equal(t, fakecloud.ResourceID, o.id)
		assert.GreaterOrEqual(t, o.took, 3*time.Hour)
		assert.Equal(t, 1, cloud.ARM.Refusals())
	})
}

func TestRetryContextStopsOnAnEndedLogin(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, cloud *fakecloud.Cloud, api *pluginsdk.API) {
		cloud.Issuer.EndLogin()
		cloud.Issuer.Revoke()
		o := apply(t, api)
		assert.Contains(t, o.failure, "create a new client secret")
		assert.Zero(t, o.took)
		assert.Empty(t, o.id)
		assert.Empty(t, cloud.ARM.Resources())
	})
}

func TestTheWaitStopsOnARevokedLoginAndKeepsTheID(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, cloud *fakecloud.Cloud, api *pluginsdk.API) {
		time.AfterFunc(10*time.Minute, func() {
			cloud.Issuer.EndLogin()
			cloud.Issuer.Revoke()
		})
		o := apply(t, api)
		assert.Contains(t, o.failure, "create a new client secret")
		assert.Equal(t, fakecloud.ResourceID, o.id)
		assert.InDelta(t, 10, o.took.Minutes(), 0.2)
	})
}

func TestTheWaitWindsDownWhileTheTokenStillWorks(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, cloud *fakecloud.Cloud, api *pluginsdk.API) {
		cloud.Issuer.EndLogin()
		o := apply(t, api)
		assert.Contains(t, o.failure, "create a new client secret")
		assert.Equal(t, fakecloud.ResourceID, o.id)
		assert.Equal(t, 58*time.Minute, o.took)
		assert.Zero(t, cloud.ARM.Refusals())
	})
}
