//go:build unix

package command_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/minioserver"
)

// keyLife leaves a busy machine two seconds to use keys that are due for renewal.
const keyLife = 6 * time.Second

// loggedIn returns a shell with a login whose keys last for life.
func loggedIn(t *testing.T, minio *minioserver.Server, life time.Duration) *shell {
	return newShell(t, minio.WebIdentityEnv(t, life)...).with("AWS_ENDPOINT_URL_STS=" + minio.URL)
}

func object(t *testing.T, minio *minioserver.Server, key string) (string, error) {
	out, err := minio.Root.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new(minioserver.Bucket), Key: &key})
	if err != nil {
		return "", err
	}
	defer out.Body.Close()
	content, err := io.ReadAll(out.Body)
	return string(content), err
}

func keysFile(keys awssdk.Credentials) string {
	return fmt.Sprintf("[default]\naws_access_key_id = %s\naws_secret_access_key = %s\naws_session_token = %s\n",
		keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)
}

// onFakeAWS returns a shell whose keys are in the file "credentials". MinIO has
// no GetCallerIdentity, so tests of dead keys use the fake.
func onFakeAWS(tb testing.TB, cloud *fakeaws.Cloud) *shell {
	server := cloud.Listen()
	tb.Cleanup(server.Close)
	sh := newShell(tb, "AWS_ENDPOINT_URL="+server.URL, "AWS_ENDPOINT_URL_STS="+server.URL,
		"AWS_REGION="+fakeaws.Region, "AWS_DEFAULT_REGION="+fakeaws.Region) // version 1 of the CLI reads only the second
	return sh.with("AWS_SHARED_CREDENTIALS_FILE=" + sh.path("credentials"))
}

func TestTheAWSCLIFinishesAnUploadThatOutlastsItsKeys(t *testing.T) {
	t.Parallel()
	aws, minio := interop.Program(t, "aws"), minioserver.Start(t)
	sh := loggedIn(t, minio, keyLife)
	data := make([]byte, 100<<20)
	_, _ = rand.Read(data) // it never fails
	sh.write("data", string(data))
	// The upload is slow only if these settings reach the CLI.
	config := sh.write("config", "[default]\ns3 =\n  preferred_transfer_client = classic\n  max_bandwidth = 5MB/s\n"+
		"  max_concurrent_requests = 1\n  multipart_chunksize = 5MB\n")

	out := sh.with("AWS_CONFIG_FILE="+config).run(credfresh(t), "exec", "--aws", "--verbose", "--",
		aws, "s3", "cp", "--no-progress", "data", "s3://"+minioserver.Bucket+"/data")

	assert.Greater(t, renewals(out), 3, "by the third renewal the first keys have expired")
	stored, err := object(t, minio, "data")
	require.NoError(t, err)
	assert.True(t, stored == string(data), "the object differs from the file")
}

func TestTheAWSCLIUsesTokenAsItsCredentialProcess(t *testing.T) {
	t.Parallel()
	aws, minio := interop.Program(t, "aws"), minioserver.Start(t)
	sh := newShell(t, minio.Env()...).with("AWS_ENDPOINT_URL_STS=" + minio.URL)
	config := sh.write("config", fmt.Sprintf(`[profile login]
role_arn = %s
web_identity_token_file = %s

[profile work]
credential_process = %s token --aws --aws-profile login --cache --format credential-process
`, minio.RoleARN, minio.Issuer.TokenFile(t, time.Hour), credfresh(t)))

	out := sh.with("AWS_CONFIG_FILE="+config).run(aws, "--profile", "work", "s3", "ls")
	assert.Contains(t, out, minioserver.Bucket)
}

func TestTheAWSCLIWaitsOutAGraceOrIsToldWhy(t *testing.T) {
	t.Parallel()
	aws := interop.Program(t, "aws")
	// start runs the CLI once credfresh has found that its keys are dead.
	start := func(t *testing.T, flags ...string) (*job, func()) {
		cloud := fakeaws.New()
		sh := onFakeAWS(t, cloud)
		logIn := func() { sh.write("credentials", keysFile(cloud.Issue(time.Hour))) }
		logIn()
		j := sh.start(slices.Concat([]string{credfresh(t), "exec", "--aws", "--assume-lifetime", "2s"}, flags, []string{
			"sh", "-c", `echo ready; until test -e go; do sleep 0.1; done; "$0" sts get-caller-identity`, aws,
		})...)
		j.await("ready")
		cloud.Expire()
		j.await("ExpiredToken")
		sh.write("go", "")
		return j, logIn
	}

	t.Run("with a grace", func(t *testing.T) {
		j, logIn := start(t, "--grace", "5m")
		j.await("waiting for a new token")
		time.Sleep(10 * time.Second) // left to itself, the CLI gives up after 9
		logIn()
		assert.Contains(t, j.finish(0), fakeaws.Account)
	})
	t.Run("without", func(t *testing.T) {
		j, _ := start(t)
		assert.Regexp(t, `403.*LoginNeeded.*renew the keys of profile`, j.finish(77))
	})
}
