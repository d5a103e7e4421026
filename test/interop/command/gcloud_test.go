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

// withGCloudLogin returns a shell in which gcloud is logged in as bob, beside ann's Application Default Credentials.
func withGCloudLogin(t *testing.T) (*shell, *fakegoogle.Cloud) {
	interop.Program(t, "gcloud")
	cloud := fakegoogle.New(time.Hour).Listen(t)
	sh := newShell(t, quietGCloud...)
	sh = sh.with("HOME="+sh.dir, "CLOUDSDK_AUTH_TOKEN_HOST="+cloud.URL+"/token", "GOOGLE_APPLICATION_CREDENTIALS="+cloud.User("ann").Save(t))
	sh.run("gcloud", "auth", "activate-refresh-token", "bob@example.test", fmt.Sprint(cloud.User("bob")["refresh_token"]))
	return sh, cloud
}

// whoIs returns the principal behind the token that a script prints last.
func whoIs(t *testing.T, cloud *fakegoogle.Cloud, output string) string {
	words := strings.Fields(output)
	require.NotEmpty(t, words)
	grant, live := cloud.Admit(words[len(words)-1])
	require.True(t, live, output)
	return grant.Principal
}

// configHelper is what GKE's plugin for kubectl runs.
const configHelper = "gcloud config config-helper --format='value(credential.access_token)'"

func TestGCloudsConfigHelperLeavesThePersonsLoginAlone(t *testing.T) {
	t.Parallel()
	sh, cloud := withGCloudLogin(t)
	fakegoogle.Write(t, sh.path(".config/gcloud/configurations/config_default"), []byte("[core]\naccount = bob@example.test\nproject = mine\n"))
	const forGsutil = ".config/gcloud/legacy_credentials/bob@example.test/.boto"
	boto := sh.run("cat", forGsutil)

	out := sh.run(execGoogle(t, "sh", "-ec", `
		echo "is $(gcloud config get account) in $(gcloud config get project)"
		gcloud config set disable_color true
		`+configHelper+` --account bob@example.test
		`+configHelper)...)
	assert.Contains(t, out, "is bob@example.test in mine\n")
	assert.NotContains(t, out, "credfresh:")
	assert.Equal(t, "ann", whoIs(t, cloud, out))

	assert.Equal(t, "bob", whoIs(t, cloud, sh.run("sh", "-c", configHelper+" --force-auth-refresh")))
	assert.Equal(t, boto, sh.run("cat", forGsutil))
	assert.Equal(t, "bob@example.test\n", sh.run("gcloud", "auth", "list", "--format=value(account)"))
	assert.Equal(t, "true\n", sh.run("gcloud", "config", "get", "disable_color"), "the job's setting should last")
}

func TestGCloudsLoginSurvivesAStepUnderServe(t *testing.T) {
	t.Parallel()
	sh, cloud := withGCloudLogin(t)
	out := sh.run("sh", "-ec", `
		pid=$("$0" serve --google --env-file job.env --detach)
		trap 'kill $pid' EXIT
		while IFS= read -r line; do export "$line"; done <job.env
		`+configHelper, credfresh(t))
	assert.Equal(t, "ann", whoIs(t, cloud, out))
	assert.Equal(t, "bob", whoIs(t, cloud, sh.run("gcloud", "auth", "print-access-token")))
}

func TestALoginToGCloudInARunOutlastsIt(t *testing.T) {
	t.Parallel()
	sh, cloud := withGCloudLogin(t)
	logIn := func(name string) string {
		return fmt.Sprintf("gcloud auth activate-refresh-token %s@example.test %s\n", name, cloud.User(name)["refresh_token"])
	}
	sh.run(execGoogle(t, "sh", "-ec", logIn("cat"))...)
	assert.Equal(t, "cat", whoIs(t, cloud, sh.run("gcloud", "auth", "print-access-token")))

	// The store cannot be taken over once config-helper has spoilt it.
	out := sh.run(execGoogle(t, "sh", "-ec", logIn("dan")+configHelper+" --account bob@example.test")...)
	assert.Regexp(t, `credfresh: run "gcloud auth login" again for dan@example.test\n`, out)
	assert.Equal(t, "bob", whoIs(t, cloud, sh.run("gcloud", "auth", "print-access-token", "bob@example.test")))
}

func TestALogoutOfGCloudThatCannotBeSavedIsReported(t *testing.T) {
	t.Parallel()
	const robot = "robot@project.iam.gserviceaccount.com" // gcloud tells nobody when it revokes a service account
	sh, cloud := withGCloudLogin(t)
	sh.run("gcloud", "auth", "activate-service-account", "--key-file", cloud.Key(robot).Save(t))
	out := sh.run(execGoogle(t, "sh", "-ec", "gcloud auth revoke "+robot+"\n"+configHelper+" --account bob@example.test")...)
	assert.Contains(t, out, `credfresh: run "gcloud auth revoke" again for `+robot+"\n")
}

func TestGsutilFindsTheKeyOfAnAccountThatWasActivatedInNestedRuns(t *testing.T) {
	t.Parallel()
	const robot = "robot@project.iam.gserviceaccount.com"
	sh, cloud := withGCloudLogin(t)
	sh.run(execGoogle(t, execGoogle(t, "gcloud", "auth", "activate-service-account", "--key-file", cloud.Key(robot).Save(t))...)...)

	_, key, _ := strings.Cut(sh.run("cat", ".config/gcloud/legacy_credentials/"+robot+"/.boto"), "gs_service_key_file = ")
	assert.FileExists(t, key)
}
