//go:build unix

package command_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/minioserver"
)

const (
	stateKey = "state"
	lockKey  = stateKey + ".tflock"
)

var apply = []string{"tofu", "apply", "-auto-approve", "-no-color"}

func execAWS(t *testing.T, flags ...string) []string {
	return slices.Concat([]string{credfresh(t), "exec", "--aws"}, flags, []string{"--"}, apply)
}

func keysEnv(keys awssdk.Credentials) []string {
	return []string{"AWS_ACCESS_KEY_ID=" + keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + keys.SecretAccessKey, "AWS_SESSION_TOKEN=" + keys.SessionToken}
}

// deployment prepares one quick resource and then one that takes a while, with
// the state in MinIO.
func deployment(t *testing.T, takes time.Duration) (*shell, *minioserver.Server) {
	t.Parallel()
	interop.Program(t, "tofu")
	credfresh(t) // so that no key runs out during the build
	minio := minioserver.Start(t)
	sh := newShell(t, minio.Env()...).with("AWS_ENDPOINT_URL_STS=" + minio.URL)
	sh.write("main.tf", configuration(minio, stateKey, takes))
	sh.with(keysEnv(minio.Keys(t, time.Hour))...).run("tofu", "init")
	return sh, minio
}

func configuration(minio *minioserver.Server, key string, takes time.Duration) string {
	return fmt.Sprintf(`
terraform {
  backend "s3" {
    bucket                      = %q
    key                         = %q
    endpoints                   = { s3 = %[3]q, sts = %[3]q, iam = %[3]q }
    use_path_style              = true
    use_lockfile                = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
  }
}
resource "terraform_data" "quick" { input = "made-first" }
resource "terraform_data" "slow" {
  depends_on = [terraform_data.quick]
  provisioner "local-exec" { command = "exec sleep %.0[4]f" }
}`, minioserver.Bucket, key, minio.URL, takes.Seconds())
}

func assertSavedAndUnlocked(t *testing.T, sh *shell, minio *minioserver.Server) {
	state, err := object(t, minio, stateKey)
	require.NoError(t, err)
	assert.Contains(t, state, "made-first")
	_, err = object(t, minio, lockKey)
	assert.ErrorAs(t, err, new(*types.NoSuchKey))
	assert.NoFileExists(t, sh.path("errored.tfstate"))
}

func TestOpenTofuFinishesAnApplyThatOutlastsItsKeys(t *testing.T) {
	sh, minio := deployment(t, 2*keyLife)
	out := sh.with(minio.WebIdentityEnv(t, keyLife)...).run(execAWS(t, "--verbose")...)
	assert.Contains(t, out, "Apply complete! Resources: 2 added")
	assert.Greater(t, renewals(out), 1)
	assertSavedAndUnlocked(t, sh, minio)
}

func TestTheSameApplyWithoutCredfreshLosesItsStateAndLeavesALock(t *testing.T) {
	sh, minio := deployment(t, 2*keyLife)
	sh.with(keysEnv(minio.Keys(t, 2*keyLife-2*time.Second))...).start(apply...).finish(1)
	assert.FileExists(t, sh.path("errored.tfstate"))
	_, err := object(t, minio, lockKey)
	assert.NoError(t, err)
}

func TestStopBeforeLetsOpenTofuSaveItsStateAndUnlock(t *testing.T) {
	sh, minio := deployment(t, time.Hour)
	jwt, err := minio.Issuer.Token(20 * time.Second)
	require.NoError(t, err)
	j := sh.with("AWS_ROLE_ARN="+minio.RoleARN, "AWS_WEB_IDENTITY_TOKEN_FILE="+sh.write("jwt", jwt)).
		start(execAWS(t, "--stop-before", "9s")...)
	j.await("Provisioning with")
	require.NoError(t, os.Remove(sh.path("jwt")))

	out := j.finish(77)
	assert.Contains(t, out, "Interrupt received")
	assert.NotContains(t, out, "Two interrupts")
	assert.Contains(t, out, "stopped tofu early")
	assertSavedAndUnlocked(t, sh, minio)
}

func TestOneCtrlCLetsOpenTofuSaveItsStateAndUnlock(t *testing.T) {
	sh, minio := deployment(t, time.Hour)
	j, keyboard := sh.with(minio.WebIdentityEnv(t, time.Hour)...).startOnTerminal(execAWS(t)...)
	j.await("Provisioning with")
	_, err := keyboard.Write([]byte("\x03"))
	require.NoError(t, err)

	j.await("Interrupt received")
	assert.NotContains(t, j.finish(1), "Two interrupts")
	assertSavedAndUnlocked(t, sh, minio)
}

func TestOpenTofuNeverStartsOnExpiredKeys(t *testing.T) {
	t.Parallel()
	interop.Program(t, "tofu")
	cloud := fakeaws.New()
	sh, args := onFakeAWS(t, cloud), execAWS(t, "--grace", "1h")
	sh.write("main.tf", `resource "terraform_data" "any" {}`)
	file := sh.write("credentials", keysFile(cloud.Issue(-time.Hour)))

	out := sh.start(args...).finish(77)
	assert.NotContains(t, out, "waiting for a new token", "the grace does not apply")
	assert.Len(t, cloud.Requests("GetCallerIdentity"), 1, "nor is anything retried")
	assert.Equal(t, 2, strings.Count(out, "\n"), "only credfresh spoke")
	assert.Contains(t, out, file)
	assert.NoFileExists(t, sh.path("terraform.tfstate"))
}
