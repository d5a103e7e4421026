//go:build unix

package command_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
	"github.com/credfresh/credfresh/test/interop"
)

func TestEachKeyOfTheTypeGCloudShapesTheToken(t *testing.T) {
	interop.Program(t, "gcloud")
	t.Parallel()
	const robot, target, drive = "robot@project.iam.gserviceaccount.com", "target@project.iam.gserviceaccount.com", "https://www.googleapis.com/auth/drive"
	cloud := fakegoogle.New(time.Hour).Listen(t)
	sh := newShell(t, quietGCloud...).with("CLOUDSDK_AUTH_TOKEN_HOST="+cloud.URL+"/token", "CLOUDSDK_API_ENDPOINT_OVERRIDES_IAMCREDENTIALS="+cloud.URL+"/")
	login := fmt.Sprint(cloud.User("ann")["refresh_token"])
	sh.run("gcloud", "auth", "activate-refresh-token", "ann@example.test", login)
	sh.write("key.json", string(cloud.Key(robot).JSON()))
	sh.write("bob.json", string(cloud.User("bob").JSON()))

	// With impersonate alone, gcloud looks something up at a fixed address of Google's, so that is left out.
	const impersonate, file, scopes = "impersonate = '" + target + "'\n", "credentials_file = 'key.json'\n", "scopes = ['" + drive + "']\n"
	for _, c := range []struct{ keys, principal string }{
		{file, robot},
		{"credentials_file = 'bob.json'\n", "bob"},
		{impersonate + scopes, target},
		{file + scopes, robot},
		{"", "ann"},
	} {
		config := sh.write("config.toml", "[credentials.g]\ntype = 'gcloud'\n"+c.keys)
		grant, live := cloud.Admit(strings.TrimSpace(sh.run(credfresh(t), "token", "g", "--config", config)))
		require.True(t, live, c.keys)
		assert.Equal(t, c.principal, grant.Principal, c.keys)
		assert.Equal(t, strings.Contains(c.keys, drive), strings.Contains(grant.Scopes, drive), c.keys)
	}
	assert.Contains(t, sh.run("gcloud", "auth", "print-refresh-token"), login, "the person's own login should be as it was")
}
