//go:build unix

package command_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/minioserver"
)

func (s *shell) read(name string) string {
	text, err := os.ReadFile(s.path(name))
	require.NoError(s.tb, err)
	return string(text)
}

// withStateProfile has the backend name the profile "state", whose keys last for
// life. The profile "dev" has keys that MinIO does not know.
func withStateProfile(sh *shell, minio *minioserver.Server, life time.Duration) *shell {
	sh.write("main.tf", strings.Replace(sh.read("main.tf"), `backend "s3" {`, `backend "s3" {`+"\n"+`profile = "state"`, 1))
	config := func(life time.Duration) string {
		return "AWS_CONFIG_FILE=" + sh.write("config", fmt.Sprintf("[profile state]\nrole_arn = %s\nweb_identity_token_file = %s\n", minio.RoleARN, minio.Issuer.TokenFile(sh.tb, life)))
	}
	sh = sh.with("AWS_SHARED_CREDENTIALS_FILE=" + sh.write("credentials", "[dev]\naws_access_key_id = AKIAUNKNOWN\naws_secret_access_key = unknown\n"))
	sh.with(config(time.Hour)).run("tofu", "init", "-reconfigure")
	return sh.with(config(life))
}

func TestABackendGetsItsOwnProfileWhileAnotherIsTheDefault(t *testing.T) {
	sh, minio := deployment(t, 3*keyLife)
	sh = withStateProfile(sh, minio, 2*keyLife)
	out := sh.run(execAWS(t, "--aws-profile", "dev", "--aws-profile", "state", "--verbose")...)
	assert.Contains(t, out, "Apply complete! Resources: 2 added")
	assert.Greater(t, len(regexp.MustCompile(`got a new token.*aws profile state`).FindAllString(out, -1)), 1)
	assertSavedAndUnlocked(t, sh, minio)
}

func TestABackendSavesItsStateBeforeItsOwnProfilesLoginEnds(t *testing.T) {
	sh, minio := deployment(t, time.Hour)
	sh = withStateProfile(sh, minio, 40*time.Second)
	j := sh.start(execAWS(t, "--aws-profile", "dev", "--aws-profile", "state", "--stop-before", "33s")...)
	j.await("Provisioning with")
	minio.Issuer.Stop()
	assert.Contains(t, j.finish(77), "stopped tofu early\n  aws profile state")
	assertSavedAndUnlocked(t, sh, minio)
}

func TestTheAWSCLIKnowsEachProfileByItsOwnName(t *testing.T) {
	t.Parallel()
	interop.Program(t, "aws")
	cloud := fakeaws.New()
	sh, keys := onFakeAWS(t, cloud), cloud.Issue(0)
	sh.write("credentials", keysFile(keys))
	role := func(header, name, login string) string {
		return fmt.Sprintf("[profile %s] # mine\r\nrole_arn = arn:aws:iam::%s:role/%s\r\n%s\r\n", header, fakeaws.Account, name, login)
	}
	config := role("dev", "dev", "source_profile = default") + role(`"prod"`, "prod", "source_profile = default") +
		role("'my chain'", "chain", "source_profile = dev") + role("env", "env", "credential_source = Environment")
	eks := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"cluster":{"name":"c","arn":"arn:aws:eks:us-east-1:111122223333:cluster/c","status":"ACTIVE",`+
			`"endpoint":"https://127.0.0.1:1","certificateAuthority":{"data":""}}}`)
	}))
	defer eks.Close()

	out := sh.with(keysEnv(keys)...).with("AWS_CONFIG_FILE="+sh.write("config", config), "AWS_ENDPOINT_URL_EKS="+eks.URL).run(
		credfresh(t), "exec", "--aws-profile", "dev", "--aws-profile", "prod", "--", "sh", "-ec", `
		for name in dev prod 'my chain' env default; do aws sts get-caller-identity --query Arn --output text --profile "$name"; done
		aws eks update-kubeconfig --name c --kubeconfig kubeconfig
		aws configure set output text`)

	assert.Regexp(t, `\A.*role/dev/.*\n.*role/prod/.*\n.*role/chain/.*\n.*role/env/.*\n.*user/demo\n`, out)
	assert.Regexp(t, `name: AWS_PROFILE\s+value: dev\n`, sh.read("kubeconfig"))
	assert.Contains(t, out, "so it has been kept")
	assert.Equal(t, config, sh.read("config"))
}

func TestTheAWSCLIRunsTokenOnceForManyFiles(t *testing.T) {
	t.Parallel()
	aws, cloud := interop.Program(t, "aws"), fakeaws.New()
	sh := onFakeAWS(t, cloud)
	sh.write("credentials", keysFile(cloud.Issue(0)))
	require.NoError(t, os.Mkdir(sh.path("files"), 0o700))
	for i := range 40 {
		sh.write(fmt.Sprint("files/", i), "data")
	}
	helper := sh.write("helper", "echo run >>runs; exec "+credfresh(t)+" token --aws-profile default --format credential-process")

	sh.with("AWS_CONFIG_FILE="+sh.write("config", "[profile work]\ncredential_process = sh "+helper+"\n")).
		run(aws, "--profile", "work", "s3", "cp", "--recursive", "files", "s3://bucket/")
	assert.Len(t, cloud.Requests("PutObject"), 40)
	assert.LessOrEqual(t, strings.Count(sh.read("runs"), "run"), 2)
}
