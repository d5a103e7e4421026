//go:build unix

package cli_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/cli"
)

func TestAnAzureAccountAsksForItsOwnTenantAsItsSubscription(t *testing.T) {
	az := fakeAz(t)
	var account cli.AzureAccount
	fetch(t, account.Source(cli.AzureOptions{Subscription: "dev"}))
	fetch(t, account.Source(cli.AzureOptions{Tenant: tenant}))
	assert.Equal(t, []string{azCall + " --subscription dev", azCall + " --subscription " + subscription}, az.calls())
}
