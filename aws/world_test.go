package aws_test

import (
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

const (
	deployRole = "arn:aws:iam::444455556666:role/deploy"
	auditRole  = "arn:aws:iam::777788889999:role/audit"

	// marker is shaped like a secret, and must be in no error or log line.
	marker = "wJ4lr9XUt2nFEM1K7mDeNg3bPx8RfiCY5q"
)

// sdkActsOnExpiry is true of the newer SDKs, which retry a call whose keys have
// expired and report those keys to their provider.
var _, sdkActsOnExpiry = awssdk.CredentialsProvider(&awssdk.CredentialsCache{}).(interface {
	InvalidateCredentials(awssdk.Credentials)
})

// needsNewerSDK skips a test of what the SDK at the floor cannot do. It runs at the newest releases.
func needsNewerSDK(t *testing.T) {
	if !sdkActsOnExpiry {
		t.Skip("this SDK has no InvalidateCredentials")
	}
}

// A world is a fake AWS in memory and a home folder of its own.
type world struct {
	*fakeaws.Cloud
	t                       *testing.T
	home                    string
	credentials, configFile string

	mu  sync.Mutex
	log strings.Builder
}

func newWorld(t *testing.T) *world {
	w := &world{Cloud: fakeaws.New(), t: t, home: t.TempDir()}
	w.credentials, w.configFile = filepath.Join(w.home, "credentials"), filepath.Join(w.home, "config")
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS") {
			t.Setenv(name, "")
		}
	}
	w.setenv("HOME", w.home, "USERPROFILE", w.home, "AWS_REGION", fakeaws.Region,
		"AWS_SHARED_CREDENTIALS_FILE", w.credentials, "AWS_CONFIG_FILE", w.configFile,
		"AWS_EC2_METADATA_SERVICE_ENDPOINT", fakeaws.Endpoint, "AWS_EC2_METADATA_DISABLED", "true")
	before, output := slog.Default(), log.Writer()
	slog.SetDefault(slog.New(slog.NewTextHandler(w, nil)))
	t.Cleanup(func() { slog.SetDefault(before); log.SetOutput(output) })
	return w
}

// virtually runs a test in a world, in virtual time.
func virtually(t *testing.T, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, newWorld(t))
		time.Sleep(3 * time.Second) // a renewal that is due now ends before its files are removed
	})
}

func (w *world) setenv(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		w.t.Setenv(pairs[i], pairs[i+1])
	}
}

func (w *world) export(keys awssdk.Credentials) {
	w.setenv("AWS_ACCESS_KEY_ID", keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY", keys.SecretAccessKey, "AWS_SESSION_TOKEN", keys.SessionToken)
}

func (w *world) write(path string, lines ...string) {
	require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(w.t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
}

// save writes keys to the default profile.
func (w *world) save(keys awssdk.Credentials, more ...string) {
	w.write(w.credentials, append([]string{profile("default", keys)}, more...)...)
}

func profile(name string, keys awssdk.Credentials) string {
	return fmt.Sprintf("[%s]\naws_access_key_id = %s\naws_secret_access_key = %s\naws_session_token = %s\n",
		name, keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// options keep every client in memory, those that fetch keys included.
func (w *world) options(more ...func(*config.LoadOptions) error) []func(*config.LoadOptions) error {
	return append([]func(*config.LoadOptions) error{
		config.WithHTTPClient(w.Cloud),
		config.WithBaseEndpoint(fakeaws.Endpoint),
		config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = w.Cloud }),
		config.WithRetryMaxAttempts(25),
	}, more...)
}

// start returns a configuration on the default chain, and its Renewer.
func (w *world) start(opts ...tokensource.Option) (awssdk.Config, *tokensource.Renewer[aws.Keys]) {
	return w.startOn(aws.Default(w.options()...), opts...)
}

func (w *world) startOn(source tokensource.Source[aws.Keys], opts ...tokensource.Option) (awssdk.Config, *tokensource.Renewer[aws.Keys]) {
	renewer := tokensource.New(source, append(opts, tokensource.WithLogger(slog.New(slog.NewTextHandler(w, nil))))...)
	w.t.Cleanup(func() { _ = renewer.Close() })
	cfg := w.Config()
	cfg.RetryMaxAttempts = 25
	aws.Configure(&cfg, renewer)
	return cfg, renewer
}

// Write collects the Renewers' warnings.
func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *world) warnings() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.ReplaceAll(w.log.String(), `\\`, `\`) // slog escapes Windows's paths
}

func (w *world) call(cfg awssdk.Config) error {
	_, err := aws.CallerIdentity(w.t.Context(), cfg)
	return err
}

// poll makes a call each minute for d, and returns the first error.
func (w *world) poll(cfg awssdk.Config, d time.Duration) error {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Minute) {
		if err := w.call(cfg); err != nil {
			return err
		}
	}
	return nil
}

// refusals counts the requests that got an error.
func (w *world) refusals() (n int) {
	for _, r := range w.Requests("") {
		if r.Code != "" {
			n++
		}
	}
	return n
}

// lastKey returns the access key of the latest call.
func (w *world) lastKey() string {
	calls := w.Requests("GetCallerIdentity")
	return calls[len(calls)-1].AccessKeyID
}

func requireExpired(t *testing.T, err error) *tokensource.ExpiredTokenError {
	t.Helper()
	var expired *tokensource.ExpiredTokenError
	require.True(t, errors.As(err, &expired), "not an ExpiredTokenError: %v", err)
	t.Log(err)
	return expired
}

func requirePermanent(t *testing.T, err error, says string) {
	t.Helper()
	require.ErrorContains(t, err, says)
	require.True(t, tokensource.IsFatal(err), "not fatal: %v", err)
	require.NotErrorIs(t, err, tokensource.ErrExpiredToken)
	t.Log(err)
}

// everyForm prints err and all that it wraps in each way that a program might.
func everyForm(err error) string {
	if err == nil {
		return ""
	}
	text := fmt.Sprintf("%v %+v %#v", err, err, err) + everyForm(errors.Unwrap(err))
	if tree, ok := err.(interface{ Unwrap() []error }); ok {
		for _, branch := range tree.Unwrap() {
			text += everyForm(branch)
		}
	}
	return text
}
