// Package awschain_test runs each case through package aws and through what it
// replaces: the SDK's default chain, or the aws CLI. It fails if the other
// succeeds and we do not, or we end up as another identity.
//
// It needs nothing that the root module lacks but an old SQS, so it also runs at the floors.
package awschain_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"github.com/aws/smithy-go/logging"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
)

type (
	option   = func(*config.LoadOptions) error
	loadFunc = func(context.Context, ...option) (awssdk.Config, error)
)

// A world is a fake AWS, a home folder, and the options that lead there.
type world struct {
	*fakeaws.Cloud
	t       *testing.T
	home    string
	options []option
	users   map[string]string // names, by access key ID
}

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

func newWorld(t *testing.T) *world {
	w := &world{Cloud: fakeaws.New(), t: t, home: t.TempDir(), users: map[string]string{}}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS") {
			t.Setenv(name, "")
		}
	}
	w.setenv("HOME", w.home, "AWS_REGION", fakeaws.Region, "AWS_CONFIG_FILE", w.path("config"), "AWS_SHARED_CREDENTIALS_FILE", w.path("credentials"),
		"AWS_EC2_METADATA_SERVICE_ENDPOINT", fakeaws.Endpoint, "AWS_EC2_METADATA_DISABLED", "true")
	w.options = []option{
		config.WithHTTPClient(w.Cloud), config.WithBaseEndpoint(fakeaws.Endpoint), config.WithLogger(logging.Nop{}),
		config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = w.Cloud }),
	}
	return w
}

func (w *world) setenv(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		w.t.Setenv(pairs[i], pairs[i+1])
	}
}

func (w *world) path(name string) string { return filepath.Join(w.home, name) }

// add appends lines to a file in the home folder.
func (w *world) add(name string, lines ...string) {
	text, _ := os.ReadFile(w.path(name)) // it may be new
	require.NoError(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	require.NoError(w.t, os.WriteFile(w.path(name), append(text, strings.Join(lines, "\n")+"\n"...), 0o600))
}

func (w *world) user(name string) awssdk.Credentials {
	keys := w.Issue(0)
	w.users[keys.AccessKeyID] = name
	return keys
}

func (w *world) keyLines(user string) string {
	keys := w.user(user)
	return "aws_access_key_id = " + keys.AccessKeyID + "\naws_secret_access_key = " + keys.SecretAccessKey
}

// tool writes a credential_process that wants the arguments, and returns its path.
func (w *world) tool(name, arguments string) string {
	keys := w.user("process")
	w.add(name, "#!/bin/sh", `test "$#:$*" = '`+arguments+`' || exit 64`,
		fmt.Sprintf(`echo '{"Version":1,"AccessKeyId":%q,"SecretAccessKey":%q}'`, keys.AccessKeyID, keys.SecretAccessKey))
	require.NoError(w.t, os.Chmod(w.path(name), 0o700))
	return w.path(name)
}

// ssoSession caches a login whose access token lasts for d.
func (w *world) ssoSession(name string, d time.Duration) {
	path, err := ssocreds.StandardCachedTokenFilepath(name)
	require.NoError(w.t, err)
	w.add(strings.TrimPrefix(path, w.home), fmt.Sprintf(`{"accessToken":"a","expiresAt":%q,"refreshToken":"r","clientId":"c","clientSecret":"s"}`,
		time.Now().Add(d).UTC().Format(time.RFC3339)))
}

const (
	ssoLines     = "sso_account_id = 444455556666\nsso_role_name = sso"
	sessionLines = "sso_region = us-east-1\nsso_start_url = https://portal.example/start"
)

func roleLine(name string) string { return "role_arn = arn:aws:iam::444455556666:role/" + name }

// identity names the role in the ARN, or the user whose keys made the last call.
func (w *world) identity(arn string) string {
	if _, role, ok := strings.Cut(arn, "assumed-role/"); ok {
		return "role " + filepath.Dir(role)
	}
	calls := w.Requests("GetCallerIdentity")
	return "user " + w.users[calls[len(calls)-1].AccessKeyID]
}

// An outcome is who a program ran as, or why it did not.
type outcome struct {
	identity string
	err      error
}

// A job is what a program does before it asks who it is.
type job func(*world, awssdk.Config) error

func (w *world) run(load loadFunc, first job) outcome {
	cfg, err := load(w.t.Context(), w.options...)
	if err == nil && first != nil {
		err = first(w, cfg)
	}
	if err != nil {
		return outcome{err: err}
	}
	caller, err := aws.CallerIdentity(w.t.Context(), cfg)
	if err != nil {
		return outcome{err: err}
	}
	return outcome{identity: w.identity(caller.ARN)}
}

// onBoth runs a case in two worlds, in virtual time.
func onBoth(t *testing.T, setup func(*world), first job) (sdk, ours outcome) {
	run := func(load loadFunc) (o outcome) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t)
			setup(w)
			o = w.run(load, first)
			time.Sleep(3 * time.Second) // a renewal that is due now ends before its files are removed
		})
		return o
	}
	return run(config.LoadDefaultConfig), run(aws.LoadConfig)
}

// A tally fails a table in which the peer hardly ever succeeds, and so proves nothing.
type tally struct{ cases, compared int }

func (n *tally) compare(t *testing.T, name string, peer, ours outcome) {
	t.Helper()
	if n.cases++; peer.err != nil {
		return
	}
	n.compared++
	if ours.identity != peer.identity {
		t.Errorf("%s: the peer ran as %s, and we as %q: %v", name, peer.identity, ours.identity, ours.err)
	}
}

func (n *tally) check(t *testing.T) {
	t.Logf("the peer succeeded in %d of %d cases", n.compared, n.cases)
	require.Greater(t, n.compared, n.cases/4)
}
