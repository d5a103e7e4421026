//go:build unix

package command_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/minioserver"
)

// MinIO has one role and no GetCallerIdentity, so this uses the fake AWS.
func TestTheAWSCLISeesEachRoleOfOneRunUnderItsName(t *testing.T) {
	t.Parallel()
	interop.Program(t, "aws")
	github := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"value":"an-oidc-token-0123456789"}`)
	}))
	defer github.Close()
	sh := onFakeAWS(t, fakeaws.New()).with("ACTIONS_ID_TOKEN_REQUEST_URL="+github.URL, "ACTIONS_ID_TOKEN_REQUEST_TOKEN=job-secret", "CREDFRESH="+credfresh(t))
	sh.write("credfresh.toml", `
[credentials.deploy]
type = "aws"
role = "arn:aws:iam::111122223333:role/deploy"
oidc = "github"

[credentials.state]
type = "aws"
role = "arn:aws:iam::444455556666:role/state"
oidc = "github"

[credentials.api]
type = "command"
command = ["echo", "api-token-0123456789"]
`)
	out := sh.run(credfresh(t), "exec", "deploy", "state", "api", "--config", "credfresh.toml", "--", "sh", "-ec", `
for profile in "" "--profile state" "--profile deploy"; do aws $profile sts get-caller-identity --query Arn --output text; done
"$CREDFRESH" token api`)
	assert.Regexp(t, `^\S+role/deploy/\S+\n\S+role/state/\S+\n\S+role/deploy/\S+\napi-token-0123456789\n$`, out)
}

// container has a network of its own and none of credfresh's variables. It gets the
// keys' folder read-only, and reaches MinIO, and nothing else, through a Unix socket.
const container = `set -e
PATH=$PATH:/usr/sbin:/sbin ip link set lo up
mount --bind -o ro keys mounted
mount -t tmpfs none keys
! "$PYTHON" -c 'import os, socket, urllib.parse; socket.create_connection(("127.0.0.1", urllib.parse.urlparse(os.environ["CREDFRESH_ENDPOINT"]).port))' 2>/dev/null || exit
exec "$PYTHON" bridge.py env -i PATH="$PATH" HOME="$HOME" AWS_EC2_METADATA_DISABLED=true AWS_CONFIG_FILE=container-config \
  aws --endpoint-url http://127.0.0.1:9000 s3 cp --no-progress data s3://jobs/data`

const bridge = `import socket, subprocess, sys, threading
def copy(source, sink):
    while data := source.recv(65536):
        sink.sendall(data)
def serve(listener):
    while True:
        client, server = listener.accept()[0], socket.socket(socket.AF_UNIX)
        server.connect("minio.sock")
        for ends in (client, server), (server, client):
            threading.Thread(target=copy, args=ends, daemon=True).start()
threading.Thread(target=serve, args=[socket.create_server(("127.0.0.1", 9000))], daemon=True).start()
sys.exit(subprocess.call(sys.argv[1:]))
`

func TestTheAWSCLIInAContainerOutlastsItsKeysThroughAFile(t *testing.T) {
	t.Parallel()
	interop.Program(t, "aws")
	unshare := []string{interop.Program(t, "unshare"), "--map-root-user", "--net", "--mount"}
	if exec.Command(unshare[0], append(unshare[1:], "true")...).Run() != nil {
		interop.Missing(t, "the right to make namespaces")
	}
	minio := minioserver.Start(t)
	sh := newShell(t, minio.Env()...).with("AWS_ENDPOINT_URL_STS="+minio.URL, "PYTHON="+interop.Program(t, "python-with-sdks"))
	var err error
	sh.dir, err = os.MkdirTemp("", "container") //nolint:usetesting // a socket's path must be short
	require.NoError(t, err)
	defer os.RemoveAll(sh.dir)
	forwardSocket(t, sh.path("minio.sock"), strings.TrimPrefix(minio.URL, "http://"))

	for _, dir := range []string{"keys", "mounted"} {
		require.NoError(t, os.Mkdir(sh.path(dir), 0o700))
	}
	data := make([]byte, 100<<20)
	_, _ = rand.Read(data) // it never fails
	sh.write("data", string(data))
	sh.write("bridge.py", bridge)
	sh.write("container-config", "[default]\nregion = us-east-1\ncredential_process = cat mounted/aws.json\n"+
		"s3 =\n  preferred_transfer_client = classic\n  max_bandwidth = 5MB/s\n  max_concurrent_requests = 1\n  multipart_chunksize = 5MB\n")
	config := sh.write("credfresh.toml", fmt.Sprintf("[credentials.job]\ntype = 'aws'\nrole = %q\noidc_file = %q\nfile = { path = 'keys/aws.json' }\n",
		minio.RoleARN, minio.Issuer.TokenFile(t, 2*keyLife)))

	out := sh.run(append(append([]string{credfresh(t), "exec", "job", "--config", config, "--verbose", "--"}, unshare...), "sh", "-c", container)...)
	assert.Greater(t, renewals(out), 3, "by the third renewal the first keys have expired")
	stored, err := object(t, minio, "data")
	require.NoError(t, err)
	assert.True(t, stored == string(data), "the object differs from the file")
	assert.NoFileExists(t, filepath.Join(sh.dir, "keys", "aws.json"))
}

func forwardSocket(t *testing.T, path, address string) {
	listener, err := net.Listen("unix", path)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // the test fails on what does not arrive
		to.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", address); assert.NoError(t, err) {
				go relay(server, client)
				go relay(client, server)
			}
		}
	}()
}
