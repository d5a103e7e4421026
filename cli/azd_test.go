//go:build unix

package cli_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/cli"
)

func TestAzdStaysOnItsFirstTenantAndUser(t *testing.T) {
	azd := newFakeTool(t, "azd")
	azd.prints(`{"token":"` + jwt(`{"tid":"t1","oid":"u1"}`) + `","expiresOn":"2099-07-01T11:00:00Z"}`)
	source := cli.AzureDeveloper(cli.AzureDeveloperOptions{Scope: "https://vault.azure.net"})
	assert.Equal(t, expiry, fetch(t, source).Expiry)

	azd.prints(`{"token":"` + jwt(`{"tid":"t1","oid":"u2"}`) + `"}`)
	_, err := source.Token(t.Context())
	requireFailure(t, err, "ended", `another account than at first; run "azd auth login"`)

	call := "auth token --output json --no-prompt --scope https://vault.azure.net/.default"
	assert.Equal(t, []string{call, call + " --tenant-id t1"}, azd.calls())
}
