//go:build unix

package cli_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	azCall       = "account get-access-token --output json"
	tenant       = "11111111-1111-4111-8111-111111111111"
	subscription = "22222222-2222-4222-8222-222222222222"
)

func fakeAz(t *testing.T) fakeTool {
	az := newFakeTool(t, "az")
	az.prints(readFile(t, "testdata/tokens/az.json"))
	return az
}

func TestAzArguments(t *testing.T) {
	for opts, want := range map[cli.AzureOptions]string{
		{}: "",
		{Scope: "https://vault.azure.net/.default"}:       " --resource https://vault.azure.net",
		{Scope: "https://management.azure.com//.default"}: " --resource https://management.azure.com/",
		{Scope: ` "https://vault.azure.net" `}:            " --resource https://vault.azure.net",
		{Scope: "api://app/Jobs.Read"}:                    " --scope api://app/Jobs.Read",
		{Tenant: "example.test\r\n"}:                      " --tenant example.test",
		{Subscription: "Team A (dev)"}:                    " --subscription Team A (dev)",
		{Tenant: tenant, Subscription: "dev"}:             " --subscription dev",
	} {
		az := fakeAz(t)
		assert.Contains(t, fetch(t, cli.Azure(opts)).Hint, "az login")
		assert.Equal(t, []string{azCall + want}, az.calls())
	}
}

func TestAzOptionsThatCannotWork(t *testing.T) {
	fakeAz(t)
	for opts, says := range map[cli.AzureOptions]string{
		{Scope: "a b"}:            "one scope",
		{Scope: "--debug"}:        "begins with",
		{Subscription: "@file"}:   "begins with",
		{Tenant: "a; echo hello"}: "neither an ID nor a domain",

		{Tenant: "example.test", Subscription: "dev"}: "tenant's ID",
		{Tenant: subscription, Subscription: "dev"}:   "belongs to tenant " + tenant,
	} {
		_, err := cli.Azure(opts).Token(t.Context())
		requireFailure(t, err, "permanent", says)
	}
}

func TestAzRenewalNamesTheFirstSubscription(t *testing.T) {
	az := fakeAz(t)
	source := cli.Azure(cli.AzureOptions{})
	fetch(t, source)
	fetch(t, source)
	assert.Equal(t, []string{azCall, azCall + " --subscription " + subscription}, az.calls())

	az.fails(readFile(t, "testdata/failures/permanent/az-subscription.txt"))
	_, err := source.Token(t.Context())
	requireFailure(t, err, "ended", "no longer logged in to subscription "+subscription)
}

func TestAzIsNotKeptOnASubscriptionOfTheWrongTenant(t *testing.T) {
	az := newFakeTool(t, "az")
	source := cli.Azure(cli.AzureOptions{Tenant: tenant, Subscription: "dev"})
	az.prints(`{"accessToken":"A","tenant":"other","subscription":"theirs"}`)
	_, err := source.Token(t.Context())
	requireFailure(t, err, "permanent", "belongs to tenant other")

	az.prints(readFile(t, "testdata/tokens/az.json"))
	fetch(t, source)
	assert.Equal(t, azCall+" --subscription dev", az.calls()[1])
}

func TestScopesOfOneAzureAccountStayTogether(t *testing.T) {
	az := fakeAz(t)
	var account cli.AzureAccount
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			_, err := account.Source(cli.AzureOptions{Scope: "api://app"}).Token(t.Context())
			assert.NoError(t, err)
		})
	}
	all.Wait()
	fetch(t, account.Source(cli.AzureOptions{Tenant: "other.test"}))

	first := azCall + " --resource api://app"
	later := first + " --subscription " + subscription
	assert.Equal(t, []string{first, later, later, azCall + " --tenant other.test"}, az.calls())
}

func TestAzRenewalNeverChangesWhoYouAre(t *testing.T) {
	az := newFakeTool(t, "az")
	loggedIn := func(tenant, user string) {
		az.prints(fmt.Sprintf(`{"accessToken":%q,"tenant":%q}`, jwt(`{"oid":"`+user+`"}`), tenant))
	}
	source := cli.Azure(cli.AzureOptions{})
	loggedIn("t1", "u1")
	fetch(t, source)

	loggedIn("t2", "u1")
	_, err := source.Token(t.Context())
	requireFailure(t, err, "ended", "another tenant")
	loggedIn("t1", "u2")
	_, err = source.Token(t.Context())
	requireFailure(t, err, "ended", "another account")

	loggedIn("T1", "u1")
	fetch(t, source)
	assert.Equal(t, azCall+" --tenant t1", az.calls()[3])
}

func TestCallsToAzTakeTurns(t *testing.T) {
	az := newFakeTool(t, "az")
	az.runs(`mkdir "$0.busy" || exit 1; sleep 0.05; rmdir "$0.busy"; echo t1`)
	var all sync.WaitGroup
	for _, source := range []tokensource.Source[string]{
		cli.Azure(cli.AzureOptions{}), cli.Azure(cli.AzureOptions{}), cli.Command("az"), cli.Command(az.path),
	} {
		all.Go(func() {
			_, err := source.Token(t.Context())
			assert.NoError(t, err)
		})
	}
	all.Wait()
}

func TestWaitForAzEndsWithTheContext(t *testing.T) {
	az := newFakeTool(t, "az")
	az.runs("sleep 60")
	hung, stop := context.WithCancel(t.Context())
	var first sync.WaitGroup
	defer first.Wait()
	defer stop()
	first.Go(func() { _, _ = cli.Command("az").Token(hung) })
	require.Eventually(t, func() bool {
		_, err := os.Stat(az.path + ".calls")
		return err == nil
	}, 30*time.Second, 5*time.Millisecond)

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := cli.Azure(cli.AzureOptions{}).Token(ctx)
	requireFailure(t, err, "transient", "an earlier run of az")
}
