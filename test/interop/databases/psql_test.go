//go:build unix

package databases_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/postgresserver"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func TestPsqlLogsInWithTheCommandsRDSToken(t *testing.T) {
	t.Parallel()
	psql, issuer := interop.Program(t, "psql"), tokentest.NewIssuer(tokentest.Script{})
	server := postgresserver.StartWithCheck(t, func(user, token string) bool { return rdsAccepts(issuer, user, token) })
	server.Exec("CREATE USER app")
	keys, err := keysFrom(issuer)(t.Context())
	require.NoError(t, err)

	dir := t.TempDir()
	for name, content := range map[string]string{
		"keys.json": fmt.Sprintf(`{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": %q, "SessionToken": %q, "Expiration": %q}`,
			keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, keys.Expires.Format(time.RFC3339)),
		"aws": "[default]\ncredential_process = cat keys.json\nregion = " + region,
		"config.toml": fmt.Sprintf(`[credentials]
keys = { type = "aws" }
db = { type = "rds", from = "keys", endpoint = %q, user = "app" }
other-user = { type = "rds", from = "keys", endpoint = %[1]q, user = "other" }
other-region = { type = "rds", from = "keys", endpoint = %[1]q, user = "app", region = "us-east-1" }`, endpoint),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	credfresh := interop.Build(t, "../../../cli/credfresh", "credfresh")
	logIn := func(name string) string {
		cmd := exec.Command("sh", "-c", `PGPASSWORD=$("$1" token "$2") "$3" -wAtc "SELECT 'I am ' || current_user" "$4"`, "sh", credfresh, name, psql, server.URL("app"))
		cmd.Dir, cmd.Env = dir, interop.Env(t, "CREDFRESH_CONFIG=config.toml", "AWS_CONFIG_FILE=aws", "AWS_REGION=", "AWS_DEFAULT_REGION=")
		out, _ := cmd.CombinedOutput() // which says it all
		return string(out)
	}

	assert.Equal(t, "I am app\n", logIn("db"))
	for _, name := range []string{"other-user", "other-region"} {
		assert.Contains(t, logIn(name), "authentication failed")
	}
}
