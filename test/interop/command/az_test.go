//go:build unix

package command_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/test/interop/azlogin"
)

// azToken returns a shell in which az is logged in, and two commands that print
// the same token there.
func azToken(tb testing.TB) (sh *shell, az, cached []string) {
	session := azlogin.User(tb, fakecloud.New(fakecloud.Options{}))
	resource := session.Server.URL + "/"
	return newShell(tb, session.Env...),
		[]string{"az", "account", "get-access-token", "--resource", resource, "--query", "accessToken", "--output", "tsv"},
		[]string{credfresh(tb), "token", "--azure", "--scope", resource + "/.default", "--cache"}
}

func TestTokenPrintsAzsTokenUntilAzLogsOut(t *testing.T) {
	t.Parallel()
	sh, az, cached := azToken(t)
	token := sh.run(cached...)
	assert.Equal(t, strings.TrimSpace(sh.run(az...))+"\n", token)
	assert.Equal(t, token, sh.run(cached...))

	sh.run("az", "logout")
	assert.Contains(t, sh.start(cached...).finish(77), "az login")
}

func TestAzActsAsTheServedIdentityAndLeavesThePersonsLoginAlone(t *testing.T) {
	t.Parallel()
	const life = 10 * time.Second
	cloud := fakecloud.New(fakecloud.Options{})
	session := azlogin.User(t, cloud)
	cloud.Issuer.SetLifetime(life)
	sh := newShell(t, session.Env...).with("ARM=" + session.Server.URL + "/")
	const files = `cd "$AZURE_CONFIG_DIR" && cat azureProfile.json msal_token_cache.json config`
	before := sh.run("sh", "-c", files)

	out := sh.with("AZURE_AUTHORITY_HOST="+session.Server.URL, "ARM_SUBSCRIPTION_ID="+fakecloud.SubscriptionID,
		"AZURE_TENANT_ID="+fakecloud.TenantID, "AZURE_CLIENT_ID="+fakecloud.ClientID, "AZURE_CLIENT_SECRET="+fakecloud.ClientSecret,
	).run(credfresh(t), "exec", "--azure", "--scope", session.Server.URL+"/", "--", "sh", "-ec", `
token() { az account get-access-token --query accessToken --output tsv; }
token; sleep 10; token
az rest --url "${ARM}subscriptions?api-version=2022-12-01" --query 'value[0].subscriptionId' --output tsv
az login --identity --output none
az account show --query id --output tsv`)

	lines := strings.Fields(out)
	require.Len(t, lines, 4, out)
	assert.NotEqual(t, lines[0], lines[1])
	for _, token := range lines[:2] {
		claims, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
		require.NoError(t, err)
		assert.Contains(t, string(claims), fakecloud.ClientID)
		assert.NotContains(t, string(claims), fakecloud.Username)
	}
	assert.Equal(t, []string{fakecloud.SubscriptionID, fakecloud.SubscriptionID}, lines[2:])
	assert.Equal(t, before, sh.run("sh", "-c", files))
	assert.Equal(t, fakecloud.Username+"\n", sh.run("az", "account", "show", "--query", "user.name", "--output", "tsv"))
}

// BenchmarkCachedTokenBesideAz times whole processes in turn. Both answer from
// their own caches.
func BenchmarkCachedTokenBesideAz(b *testing.B) {
	sh, az, cached := azToken(b)
	token := sh.run(cached...)
	timed := func(args []string) float64 {
		began := time.Now()
		out := sh.run(args...)
		took := time.Since(began)
		assert.Equal(b, token, out)
		return took.Seconds() * 1000
	}
	var ours, theirs float64
	for b.Loop() {
		ours += timed(cached)
		theirs += timed(az)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours/float64(b.N), "credfresh-ms")
	b.ReportMetric(theirs/float64(b.N), "az-ms")
	b.ReportMetric(theirs/ours, "times-faster")
}
