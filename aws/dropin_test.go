package aws_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
)

// These tests are of programs that work with the SDK's LoadDefaultConfig, and
// so must work with LoadConfig. Each runs on both.

type loadFunc func(context.Context, ...func(*config.LoadOptions) error) (awssdk.Config, error)

func onBoth(t *testing.T, test func(*testing.T, *world, loadFunc)) {
	for name, load := range map[string]loadFunc{"SDK": config.LoadDefaultConfig, "credfresh": aws.LoadConfig} {
		t.Run(name, func(t *testing.T) {
			virtually(t, func(t *testing.T, w *world) {
				test(t, w, load)
			})
		})
	}
}

func (w *world) arn(cfg awssdk.Config) string {
	identity, err := aws.CallerIdentity(w.t.Context(), cfg)
	require.NoError(w.t, err)
	return identity.ARN
}

func TestChangeAfterLoadingNeitherStopsTheJobNorChangesWhoItIs(t *testing.T) {
	role := func(w *world) { w.roleProfile(w.Issue(0)) }
	removeFiles := func(w *world) {
		_ = os.Remove(w.credentials) // not every case has both
		_ = os.Remove(w.configFile)
	}
	exportKeys := func(w *world) { w.export(w.Issue(0)) }
	for name, c := range map[string]struct {
		before, after func(*world)
		arn           string
	}{
		"a role's files are removed":         {role, removeFiles, "/deploy/"},
		"an SSO profile is removed":          {func(w *world) { w.ssoLogin("dev") }, removeFiles, "/admin/"},
		"a console profile is removed":       {(*world).earlyConsoleLogin, removeFiles, fakeaws.Account},
		"long-term keys are removed":         {func(w *world) { w.save(w.Issue(0)) }, removeFiles, "user/demo"},
		"keys are exported in a container":   {(*world).container, exportKeys, "/task/"},
		"keys are exported on web identity":  {func(w *world) { w.webIdentity() }, exportKeys, "/deploy/"},
		"web identity's variables are unset": {func(w *world) { w.webIdentity() }, func(w *world) { w.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", "") }, "/deploy/"},
		"the region is unset":                {role, func(w *world) { w.setenv("AWS_REGION", "") }, "/deploy/"},
		"the profile gets another role": {role, func(w *world) {
			w.write(w.configFile, "[profile deploy]", "role_arn = "+auditRole, "source_profile = default")
		}, "/deploy/"},
		"another container endpoint is exported": {(*world).container, func(w *world) {
			w.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", fakeaws.Endpoint+"/latest/meta-data/iam/security-credentials/instance")
		}, "/task/"},
		"a relative path comes to mean another file": {func(w *world) {
			w.save(w.Issue(0))
			w.t.Chdir(w.home)
			w.setenv("AWS_SHARED_CREDENTIALS_FILE", "credentials")
		}, func(w *world) {
			w.write(filepath.Join(w.home, "other", "credentials"), profile("default", w.Issue(-time.Hour)))
			w.t.Chdir("other")
		}, "user/demo"},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, w *world, load loadFunc) {
				c.before(w)
				cfg, err := load(t.Context(), w.options()...)
				require.NoError(t, err)
				c.after(w)
				for range 8 {
					require.Contains(t, w.arn(cfg), c.arn)
					time.Sleep(25 * time.Minute)
				}
				assert.LessOrEqual(t, strings.Count(w.warnings(), "\n"), 1, w.warnings())
			})
		})
	}
}

func TestCredentialsTakenOutOfTheirConfigStillReplaceRefusedKeys(t *testing.T) {
	needsNewerSDK(t)
	for name, client := range map[string]func(*world, loadFunc, awssdk.CredentialsProvider) *sts.Client{
		"for a client": func(w *world, _ loadFunc, p awssdk.CredentialsProvider) *sts.Client {
			return sts.NewFromConfig(w.Config(), func(o *sts.Options) { o.Credentials = p })
		},
		"for another region": func(w *world, load loadFunc, p awssdk.CredentialsProvider) *sts.Client {
			cfg, err := load(w.t.Context(), w.options(config.WithCredentialsProvider(p), config.WithRegion("eu-west-1"))...)
			require.NoError(w.t, err)
			return sts.NewFromConfig(cfg)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, w *world, load loadFunc) {
				w.roleProfile(w.Issue(0))
				cfg, err := load(t.Context(), w.options()...)
				require.NoError(t, err)
				client := client(w, load, cfg.Credentials)
				for range 3 {
					w.Expire()
					_, err = client.GetCallerIdentity(t.Context(), nil)
					require.NoError(t, err)
				}
				assert.Len(t, w.Requests("AssumeRole"), 3)
			})
		})
	}
}

func TestFileTheSDKCannotReadIsNoObstacleIfItHidesNoKeys(t *testing.T) {
	const settings = "[default]\r\noutput = json\r\n"
	for _, text := range []string{"\uFEFF" + settings, inUTF16(settings), "\uFEFF[not-default]\ncredential_process = tool"} {
		onBoth(t, func(t *testing.T, w *world, load loadFunc) {
			w.container()
			w.write(w.configFile, text)
			cfg, err := load(t.Context(), w.options()...)
			require.NoError(t, err)
			assert.Contains(t, w.arn(cfg), "/task/")
		})
	}
}

// A lossyLink drops the first request for an instance's keys.
type lossyLink struct {
	*fakeaws.Cloud
	dropped bool
}

func (l *lossyLink) Do(req *http.Request) (*http.Response, error) {
	if strings.HasSuffix(req.URL.Path, "/instance") && !l.dropped {
		l.dropped = true
		return nil, os.ErrDeadlineExceeded
	}
	return l.Cloud.Do(req)
}

func TestOneLostRequestToInstanceMetadataDoesNotEndTheJob(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world, load loadFunc) {
		w.setenv("AWS_EC2_METADATA_DISABLED", "")
		cfg, err := load(t.Context(), w.options(config.WithHTTPClient(&lossyLink{Cloud: w.Cloud}))...)
		require.NoError(t, err)
		assert.Contains(t, w.arn(cfg), "/instance/")
	})
}

func TestInstanceKeysThatArriveExpiredAreTried(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world, load loadFunc) {
		w.setenv("AWS_EC2_METADATA_DISABLED", "")
		keys, stated := w.Issue(12*time.Hour), stamp(time.Now().Add(-time.Hour))
		w.Handle("InstanceCredentials", http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
			_, _ = out.Write([]byte(`{"Code":"Success","AccessKeyId":"` + keys.AccessKeyID + `","SecretAccessKey":"s","Token":"` +
				keys.SessionToken + `","Expiration":"` + stated + `"}`))
		}))
		cfg, err := load(t.Context(), w.options(config.WithLogger(logging.Nop{}))...)
		require.NoError(t, err)
		require.NoError(t, w.poll(cfg, time.Hour))
	})
}

type tokenInMemory string

func (t tokenInMemory) GetIdentityToken() ([]byte, error) { return []byte(t), nil }

func TestWebIdentityTokenFromAnOptionNeedsNoFile(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world, load loadFunc) {
		require.NoError(t, os.Remove(w.webIdentity()))
		cfg, err := load(t.Context(), w.options(config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			o.TokenRetriever = tokenInMemory("token")
		}))...)
		require.NoError(t, err)
		assert.Contains(t, w.arn(cfg), "/deploy/")
	})
}

func TestProviderThatCanNeverWorkFailsAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world, load loadFunc) {
		cfg, err := load(t.Context(), w.options(config.WithCredentialsProvider(fixed(awssdk.Credentials{})))...)
		require.NoError(t, err)
		began := time.Now()
		require.ErrorContains(t, w.call(cfg), "static credentials are empty")
		assert.Zero(t, time.Since(began))
	})
}
