//go:build unix

package command_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/minioserver"
)

func client(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("clients", name))
	require.NoError(t, err)
	return path
}

// awaitCount waits until text has been printed n times.
func (j *job) awaitCount(text string, n int) {
	j.tb.Helper()
	require.EventuallyWithT(j.tb, func(c *assert.CollectT) {
		assert.GreaterOrEqual(c, strings.Count(j.output(), text), n, j.output())
	}, 2*time.Minute, 50*time.Millisecond)
}

func TestOtherAWSSDKsOutliveTheirKeysAndStopWhenTheLoginEnds(t *testing.T) {
	t.Parallel()
	for program, script := range map[string]string{"python-with-sdks": "list_buckets.py", "node": "aws.js"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			interop.Program(t, program)
			if _, err := os.Stat(client(t, "node_modules")); program == "node" && err != nil {
				interop.Missing(t, "the AWS SDK for JavaScript")
			}
			credfresh(t) // so that no key runs out during the build
			minio := minioserver.Start(t)
			metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				t.Error("the client went on to instance metadata")
				w.WriteHeader(http.StatusNotFound)
			}))
			defer metadata.Close()
			jwt := minio.Issuer.TokenFile(t, 2*keyLife)
			sh := newShell(t, minio.Env()...).with("AWS_EC2_METADATA_DISABLED=false", "AWS_EC2_METADATA_SERVICE_ENDPOINT="+metadata.URL)
			// These work, so a client that fell through to them would never end.
			sh = sh.with("AWS_SHARED_CREDENTIALS_FILE=" + sh.write("credentials", keysFile(minio.Keys(t, time.Hour))))

			j := sh.start(credfresh(t), "exec", "--aws-role", minio.RoleARN, "--oidc-command", "cat "+jwt, "--", program, client(t, script), "99")
			j.awaitCount("client used", 4)
			minio.Issuer.Stop()
			expired, err := minio.Issuer.Token(-time.Hour)
			require.NoError(t, err)
			require.NoError(t, os.Rename(sh.write("expired", expired), jwt))
			assert.Regexp(t, `client failed: .*LoginNeeded.*issue a new OIDC token`, j.finish(77))
		})
	}
}

func TestPythonsAzureIdentityOutlivesItsTokenAndStopsWhenTheLoginEnds(t *testing.T) {
	t.Parallel()
	python, cloud := interop.Program(t, "python-with-sdks"), fakecloud.New(fakecloud.Options{Lifetime: keyLife})
	sh, _ := onFakeAzure(t, cloud)
	// A person's az login, which the default chain would try next.
	require.NoError(t, os.Chmod(sh.write("az", "#!/bin/sh\ntouch \"$0-ran\"\n"+
		`echo '{"accessToken":"persons","expires_on":4102444800}'`), 0o700))

	j := sh.with("PATH="+sh.dir+":"+os.Getenv("PATH")).start(credfresh(t), "exec", "--azure", "--", python, client(t, "get_tokens.py"), "99")
	j.awaitCount("client used", 4)
	cloud.Issuer.EndLogin()
	out := j.finish(77)
	assert.Regexp(t, `client failed: .*credfresh: .*cannot be renewed`, out)
	assert.Contains(t, out, "AADSTS")
	assert.NoFileExists(t, sh.path("az-ran"))
}
