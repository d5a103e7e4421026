package awsbase_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	awsbase "github.com/hashicorp/aws-sdk-go-base/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	provider "github.com/credfresh/credfresh/test/awsbase"
	"github.com/credfresh/credfresh/tokensource"
)

// A world is a fake AWS in memory, and a provider block that leads to it.
type world struct {
	*fakeaws.Cloud
	t        *testing.T
	settings awsbase.Config
}

func (w *world) RoundTrip(req *http.Request) (*http.Response, error) { return w.Do(req) }

func (w *world) login(lifetime time.Duration) {
	keys := w.Issue(lifetime)
	text := fmt.Appendf(nil, "[dev]\naws_access_key_id = %s\naws_secret_access_key = %s\naws_session_token = %s\n",
		keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)
	require.NoError(w.t, os.WriteFile(w.settings.SharedCredentialsFiles[0], text, 0o600))
}

func (w *world) call(cfg awssdk.Config) (aws.Identity, error) {
	cfg.BaseEndpoint = awssdk.String(fakeaws.Endpoint)
	return aws.CallerIdentity(w.t.Context(), cfg)
}

func (w *world) configure() awssdk.Config {
	cfg, diags := provider.Configure(w.t.Context(), w.settings)
	require.Empty(w.t, diags.Errors())
	return cfg
}

func withAndWithoutARole(t *testing.T, test func(t *testing.T, w *world, arn string)) {
	for arn, roles := range map[string][]awsbase.AssumeRole{
		"user/demo":              nil,
		"assumed-role/deploy/tf": {{RoleARN: "arn:aws:iam::444455556666:role/deploy", SessionName: "tf"}},
	} {
		t.Run(arn, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				for _, entry := range os.Environ() {
					if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS") {
						t.Setenv(name, "")
					}
				}
				home := t.TempDir()
				t.Setenv("HOME", home)
				t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
				w := &world{Cloud: fakeaws.New(), t: t}
				w.settings = awsbase.Config{
					Profile: "dev", Region: fakeaws.Region, AssumeRole: roles, MaxRetries: 25, // as in terraform-provider-aws
					SharedCredentialsFiles: []string{filepath.Join(home, "credentials")}, SharedConfigFiles: []string{os.DevNull},
					StsEndpoint: fakeaws.Endpoint, HTTPClient: &http.Client{Transport: w},
				}
				test(t, w, arn)
				synctest.Wait()
			})
		})
	}
}

func TestFileRenewedInMidRunIsPickedUp(t *testing.T) {
	withAndWithoutARole(t, func(t *testing.T, w *world, arn string) {
		w.login(time.Hour)
		_, plain, diags := awsbase.GetAwsConfig(t.Context(), &w.settings)
		require.Empty(t, diags.Errors())
		ours := w.configure()
		for range 4 {
			identity, err := w.call(ours)
			require.NoError(t, err)
			assert.Contains(t, identity.ARN, arn)
			time.Sleep(time.Minute)
			w.Expire()
			w.login(time.Hour)
		}
		_, err := w.call(plain)
		assert.ErrorContains(t, err, "ExpiredToken")
	})
}

func TestEndedLoginIsOneErrorWithinSeconds(t *testing.T) {
	withAndWithoutARole(t, func(t *testing.T, w *world, _ string) {
		w.login(time.Hour)
		_, plain, diags := awsbase.GetAwsConfig(t.Context(), &w.settings)
		require.Empty(t, diags.Errors())
		ours := w.configure()
		_, err := w.call(ours)
		require.NoError(t, err)
		w.Expire()

		began := time.Now()
		_, err = w.call(ours)
		t.Logf("credfresh, after %v: %v", time.Since(began), err)
		assert.True(t, tokensource.NeedsLogin(err), err)
		assert.Less(t, time.Since(began), 10*time.Second)

		began = time.Now()
		_, err = w.call(plain)
		t.Logf("aws-sdk-go-base alone, after %v: %v", time.Since(began), err)
		require.Error(t, err)
		assert.Greater(t, time.Since(began), time.Minute, "25 attempts, with a random backoff")
	})
}

// From https://github.com/hashicorp/aws-sdk-go-base/issues/363.
func TestKeysExpiredFromTheStartFailWithinSeconds(t *testing.T) {
	withAndWithoutARole(t, func(t *testing.T, w *world, _ string) {
		w.login(-time.Minute)
		began := time.Now()
		cfg, diags := provider.Configure(t.Context(), w.settings)
		if w.settings.AssumeRole != nil {
			require.True(t, diags.HasError())
			assert.Contains(t, diags.Errors()[0].Detail(), "ExpiredToken")
		} else {
			_, err := w.call(cfg)
			assert.True(t, tokensource.NeedsLogin(err), err)
		}
		assert.Less(t, time.Since(began), 10*time.Second)
	})
}
