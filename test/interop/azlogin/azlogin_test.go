package azlogin_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/test/interop/azlogin"
)

func TestAzPrintsATokenThatTheCloudAccepts(t *testing.T) {
	for name, login := range map[string]func(testing.TB, *fakecloud.Cloud, ...string) *azlogin.Session{
		"user": azlogin.User, "service principal": azlogin.ServicePrincipal,
	} {
		t.Run(name, func(t *testing.T) {
			cloud := fakecloud.New(fakecloud.Options{})
			out := login(t, cloud).Run(t, "account", "get-access-token", "--query", "accessToken", "--output", "tsv")
			assert.True(t, cloud.Issuer.Valid(strings.TrimSpace(out)))
		})
	}
}
