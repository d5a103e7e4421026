//go:build unix

package command_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/minioserver"
)

const (
	// A renewal that takes a quarter of this counts as failing, so it allows for a busy machine.
	wrappedKeyLife = 20 * time.Second
	outlastsKeys   = wrappedKeyLife + 3*time.Second
)

// A roleLogin is an OIDC token that is kept fresh until end, and the role for it.
type roleLogin struct {
	minio *minioserver.Server
	file  string
}

func newRoleLogin(t *testing.T, minio *minioserver.Server) roleLogin {
	return roleLogin{minio, minio.Issuer.TokenFile(t, wrappedKeyLife)}
}

func (l roleLogin) exec(t *testing.T, program ...string) []string {
	return slices.Concat([]string{
		credfresh(t), "exec", "--aws-role", l.minio.RoleARN, "--oidc-command", "cat '" + l.file + "'", "--verbose", "--",
	}, program)
}

func (l roleLogin) end(t *testing.T) {
	l.minio.Issuer.Stop()
	expired, err := l.minio.Issuer.Token(-time.Hour)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(l.file, []byte(expired), 0o600))
}

var (
	units         = []string{"network", "database"}
	terragruntAll = []string{"terragrunt", "run", "--all", "--non-interactive", "--no-color", "--parallelism", "2", "--", "apply"}
)

// stack prepares two units of terragrunt, whose iam_role is the manual's recipe.
func stack(t *testing.T, takes time.Duration) (*shell, *minioserver.Server) {
	t.Parallel()
	interop.Program(t, "terragrunt")
	tofu := interop.Program(t, "tofu")
	credfresh(t) // so that no key runs out during the build
	minio := minioserver.Start(t)
	sh := newShell(t, minio.Env()...).with("TG_TF_PATH=" + tofu)
	sh.write("root.hcl", fmt.Sprintf(`iam_role = get_env("ROLE_ASSUMED", "") == "" ? %q : ""`, minio.RoleARN))
	for _, unit := range units {
		require.NoError(t, os.Mkdir(sh.path(unit), 0o700))
		sh.write(unit+"/terragrunt.hcl", `include "root" { path = find_in_parent_folders("root.hcl") }`)
		sh.write(unit+"/main.tf", configuration(minio, unit, takes))
		sh.write(unit+"/keys.tf", `resource "terraform_data" "keys" {
  provisioner "local-exec" { command = "echo given $${AWS_ACCESS_KEY_ID:+fixed }$${AWS_CONTAINER_CREDENTIALS_FULL_URI:+endpoint}" }
}`)
	}
	return sh, minio
}

func assertUnitsSavedAndUnlocked(t *testing.T, minio *minioserver.Server) {
	for _, unit := range units {
		state, err := object(t, minio, unit)
		require.NoError(t, err)
		assert.Contains(t, state, "made-first")
		_, err = object(t, minio, unit+".tflock")
		assert.ErrorAs(t, err, new(*types.NoSuchKey))
	}
}

func TestTerragruntFinishesTwoUnitsThatOutlastTheirKeys(t *testing.T) {
	sh, minio := stack(t, outlastsKeys)
	out := sh.with("ROLE_ASSUMED=1").run(newRoleLogin(t, minio).exec(t, terragruntAll...)...)
	assert.Equal(t, 2, strings.Count(out, "Apply complete! Resources: 3 added"), out)
	assert.Equal(t, 2, strings.Count(out, "given endpoint"), out)
	assert.NotContains(t, out, "fixed keys")
	assertUnitsSavedAndUnlocked(t, minio)
}

func TestTerragruntSavesBothUnitsWhenTheLoginEnds(t *testing.T) {
	sh, minio := stack(t, time.Hour)
	login := newRoleLogin(t, minio)
	j := sh.with("ROLE_ASSUMED=1").start(login.exec(t, terragruntAll...)...)
	for _, unit := range units {
		j.await("[" + unit + "] tofu: terraform_data.slow: Provisioning with")
	}
	login.end(t)

	out := j.finish(77)
	assert.Equal(t, 2, strings.Count(out, "Interrupt received"), out)
	assert.NotContains(t, out, "Two interrupts")
	assert.NotContains(t, out, "will be forwarded", "terragrunt hears only once OpenTofu has ended")
	assertUnitsSavedAndUnlocked(t, minio)
}

// Terragrunt asks MinIO for keys of an hour, so this does not wait for them to expire.
func TestTerragruntsOwnRoleGivesOpenTofuFixedKeysAndEarnsAWarning(t *testing.T) {
	sh, minio := stack(t, 0)
	login := newRoleLogin(t, minio)
	sh.write("root.hcl", fmt.Sprintf("iam_role = %q\niam_web_identity_token = %q\n", minio.RoleARN, login.file))
	out := sh.run(login.exec(t, terragruntAll...)...)
	assert.Contains(t, out, "iam_role in root.hcl makes terragrunt give Terraform fixed keys")
	assert.Contains(t, out, "given fixed")
}
