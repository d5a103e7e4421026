package pluginsdk_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-azure-sdk/sdk/auth"
	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/hashicorp/terraform-plugin-sdk/v2/diag"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"
	"github.com/hashicorp/terraform-plugin-sdk/v2/plugin"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/azlogin"
	"github.com/credfresh/credfresh/test/pluginsdk"
)

const (
	address       = "example.test/credfresh/example"
	configuration = `
terraform {
  required_providers {
    example = { source = %q }
  }
}

resource "example_database" "slow" {
  path = %q
}
`
)

// serve runs the provider in this process, and returns the variable by which OpenTofu finds it.
func serve(t *testing.T, api *pluginsdk.API) string {
	provider := func() *schema.Provider {
		return &schema.Provider{
			ResourcesMap:         map[string]*schema.Resource{"example_database": pluginsdk.Database()},
			ConfigureContextFunc: func(context.Context, *schema.ResourceData) (any, diag.Diagnostics) { return api, nil },
		}
	}
	started, stopped := make(chan *goplugin.ReattachConfig), make(chan struct{})
	go plugin.Serve(&plugin.ServeOpts{
		ProviderAddr: address, ProviderFunc: provider, Logger: hclog.NewNullLogger(), NoLogOutputOverride: true, UseTFLogSink: t,
		TestConfig: &goplugin.ServeTestConfig{Context: t.Context(), ReattachConfigCh: started, CloseCh: stopped},
	})
	t.Cleanup(func() { <-stopped })
	server := <-started
	return fmt.Sprintf(`TF_REATTACH_PROVIDERS={%q: {"Protocol": "grpc", "ProtocolVersion": 5, "Pid": %d, "Test": true, "Addr": {"Network": %q, "String": %q}}}`,
		address, server.Pid, server.Addr.Network(), server.Addr)
}

// revokeThenEndLogin revokes the token before the client's second request, and
// the whole login before its fifth.
func revokeThenEndLogin(cloud *fakecloud.Cloud, api *pluginsdk.API) {
	var requests atomic.Int32
	api.Client.AppendRequestMiddleware(func(req *http.Request) (*http.Request, error) {
		switch requests.Add(1) {
		case 5:
			cloud.Issuer.EndLogin()
			fallthrough
		case 2:
			cloud.Issuer.Revoke()
		}
		return req, nil
	})
}

func TestOpenTofuKeepsTheIDWhenTheLoginEnds(t *testing.T) {
	tofu := interop.Program(t, "tofu")
	cloud := fakecloud.New(fakecloud.Options{OperationTime: time.Hour})
	api := connect(t, cloud, withSecret())
	revokeThenEndLogin(cloud, api)

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.tf"), fmt.Appendf(nil, configuration, address, fakecloud.ResourceID), 0o600))
	cmd := exec.CommandContext(t.Context(), tofu, "apply", "-auto-approve", "-no-color")
	cmd.Dir, cmd.Env = dir, interop.Env(t, serve(t, api))
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)

	require.Error(t, err)
	assert.Regexp(t, "AADSTS7000222.*create a new client secret", strings.Join(strings.Fields(string(out)), " "))
	assert.Equal(t, 2, cloud.ARM.Refusals())
	state, err := os.ReadFile(filepath.Join(dir, "terraform.tfstate"))
	require.NoError(t, err)
	assert.Regexp(t, fmt.Sprintf(`"status": ?"tainted"(?s:.*)"id": ?%q`, fakecloud.ResourceID), string(state))
}

func TestTheSDKsOwnAzLoginEndsInWhatToDo(t *testing.T) {
	// az gets a new token each time for a lifetime under 5 minutes.
	cloud := fakecloud.New(fakecloud.Options{Lifetime: 290 * time.Second, OperationTime: time.Hour})
	session := azlogin.User(t, cloud)
	session.Setenv(t)
	api := connect(t, cloud, auth.Credentials{
		Environment: environment(session.Server.URL), EnableAuthenticatingUsingAzureCLI: true, TenantID: fakecloud.TenantID,
	})
	revokeThenEndLogin(cloud, api)

	o := apply(t, api)
	t.Log(o.failure)
	assert.Regexp(t, `AADSTS700082(?s:.*)run "az login`, o.failure)
	assert.Equal(t, fakecloud.ResourceID, o.id)
	assert.Equal(t, 2, cloud.ARM.Refusals())
}
