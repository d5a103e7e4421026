package aws_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

var unknownKey = fakeaws.Fault{Status: 403, Code: "InvalidClientTokenId"}

func TestRotatedUserKeysAreReadAtTheFirstRefusal(t *testing.T) {
	for _, code := range []string{"InvalidClientTokenId", "UnrecognizedClientException", "InvalidAccessKeyId", "AuthFailure", "SignatureDoesNotMatch"} {
		virtually(t, func(t *testing.T, w *world) {
			w.save(w.Issue(0))
			cfg, _ := w.start()
			cfg.RetryMaxAttempts = 1
			require.NoError(t, w.call(cfg))
			next := w.Issue(0)
			w.save(next)
			w.Fail("GetCallerIdentity", fakeaws.Fault{Status: 403, Code: code})
			require.NoError(t, w.call(cfg), code)
			assert.Equal(t, next.AccessKeyID, w.lastKey())

			w.Fail("GetCallerIdentity", fakeaws.Fault{Status: 403, Code: code})
			err := w.call(cfg)
			require.ErrorContains(t, err, code, "with no other keys, the service's error stands")
			assert.False(t, tokensource.IsFatal(err))
		})
	}
}

func TestRetryerStillWaitsForNewKeysToBecomeKnown(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.save(w.Issue(0))
		cfg, _ := w.start()
		cfg.Retryer = func() awssdk.Retryer { return retry.AddWithErrorCodes(retry.NewStandard(), unknownKey.Code) }
		w.Fail("GetCallerIdentity", unknownKey, unknownKey, unknownKey)
		require.NoError(t, w.call(cfg))
	})
}

func TestKeysRefusedWhileTheirFileIsBeingWritten(t *testing.T) {
	for name, c := range map[string]struct {
		lifetime, step time.Duration
		role           bool
	}{
		"session keys":           {time.Hour, 50 * time.Millisecond, false},
		"keys of half a minute":  {30 * time.Second, 50 * time.Millisecond, false},
		"by a slow script":       {time.Hour, 1500 * time.Millisecond, false},
		"long-term keys":         {0, 50 * time.Millisecond, false},
		"under a role":           {time.Hour, 50 * time.Millisecond, true},
		"under a role, and slow": {time.Hour, 1500 * time.Millisecond, true},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, func(t *testing.T, w *world) {
				switch keys := w.Issue(c.lifetime); {
				case c.role:
					w.roleProfile(keys)
				case c.lifetime == 30*time.Second:
					w.save(keys, "aws_expiration = "+stamp(keys.Expires))
				default:
					w.save(keys)
				}
				cfg, _ := w.start()
				require.NoError(t, w.call(cfg))
				if w.Expire(); c.lifetime == 0 {
					w.Fail("GetCallerIdentity", unknownKey)
				}
				whole := profile("default", w.Issue(c.lifetime))
				cut := len(whole) - 25 // in the last secret, which then looks whole
				if c.step > time.Second {
					cut = 50 // after the access key
				}
				w.write(w.credentials)
				time.AfterFunc(c.step, func() { w.write(w.credentials, whole[:cut]) })
				time.AfterFunc(2*c.step, func() { w.write(w.credentials, whole) })
				require.NoError(t, w.call(cfg))
			})
		})
	}
}

func jwtUntil(expiry time.Time) string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"RS256"}`)) + "." + encode(fmt.Appendf(nil, `{"exp":%d}`, expiry.Unix())) + ".c2ln"
}

// The words of the container endpoint are the EKS Pod Identity agent's, from
// https://github.com/boto/botocore/issues/3480.
func TestWorkloadRecoversWhenItsPlatformRewritesTheToken(t *testing.T) {
	for _, action := range []string{"AssumeRoleWithWebIdentity", "ContainerCredentials"} {
		for state, stale := range map[string]string{"expired": jwtUntil(time.Unix(1, 0)), "empty": ""} {
			t.Run(action+"/"+state, func(t *testing.T) {
				virtually(t, func(t *testing.T, w *world) {
					path := filepath.Join(w.home, "web-token")
					if action == "ContainerCredentials" {
						w.container()
						w.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", path)
					} else {
						w.webIdentity()
					}
					renew := func() {
						w.write(path, jwtUntil(time.Now().Add(time.Hour)))
						w.Handle(action, nil)
					}
					lapse := func() {
						w.write(path, stale)
						w.Handle(action, http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
							http.Error(out, "Service account token failed basic claim validations: token is expired", http.StatusBadRequest)
						}))
						w.Expire()
					}
					renew()
					cfg, _ := w.start()
					require.NoError(t, w.call(cfg))

					lapse()
					time.AfterFunc(7*time.Second, renew) // between two attempts, since renew is two steps
					require.NoError(t, w.call(cfg), "a platform that is a little late costs no call")

					time.Sleep(time.Minute)
					lapse()
					assert.True(t, tokensource.NeedsLogin(w.call(cfg)))
					renew()
					time.Sleep(5 * time.Second)
					require.NoError(t, w.call(cfg))
				})
			})
		}
	}
}

func TestTokenThatIsRewrittenWhileItIsRefusedIsNoMisconfiguration(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		const action = "AssumeRoleWithWebIdentity"
		path := w.webIdentity()
		cfg, _ := w.start()
		require.NoError(t, w.call(cfg))
		w.write(path, jwtUntil(time.Now()))
		w.Handle(action, http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
			w.write(path, jwtUntil(time.Now().Add(time.Hour)))
			w.Handle(action, nil)
			out.WriteHeader(http.StatusBadRequest)
		}))
		w.Expire()
		require.NoError(t, w.call(cfg))
	})
}

func TestWindDownNamesTheTokenFileThatWasRefused(t *testing.T) {
	for _, lifetime := range []time.Duration{20 * time.Second, 40 * time.Second, 150 * time.Second, time.Hour} {
		for _, timeout := range []time.Duration{10 * time.Second, time.Minute} {
			virtually(t, func(t *testing.T, w *world) {
				path := w.webIdentity()
				w.SetLifetime(lifetime)
				cfg, renewer := w.start(tokensource.WithFetchTimeout(timeout))
				require.NoError(t, w.call(cfg))
				w.EndLogin()
				ctx, cancel := renewer.WindDown(t.Context(), lifetime) // so the first failure stops the job
				defer cancel()
				<-ctx.Done()
				ended := requireExpired(t, context.Cause(ctx))
				assert.False(t, ended.Outage)
				assert.Contains(t, ended.Hint, path)
				assert.ErrorContains(t, ended, "ExpiredTokenException")
				assert.Greater(t, time.Until(ended.Expiry), lifetime/4, "time to save")
			})
		}
	}
}

func TestPlatformThatIsALittleLateWindsNoJobDown(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		path := w.webIdentity()
		cfg, renewer := w.start()
		require.NoError(t, w.call(cfg))
		w.EndLogin()
		time.AfterFunc(time.Until(renewer.Status().RenewAt)+15*time.Second, func() { w.Login(); w.write(path, marker+"2") })
		ctx, cancel := renewer.WindDown(t.Context(), 30*time.Minute)
		defer cancel()
		time.Sleep(time.Hour)
		assert.NotZero(t, w.refusals())
		assert.NoError(t, context.Cause(ctx))
	})
}

// The aws CLI truncates a cached login and then writes it: https://github.com/aws/aws-cli/issues/10628.
func TestCachedLoginThatIsBeingRewrittenHasNotEnded(t *testing.T) {
	for folder, login := range map[string]func(*world){"sso": func(w *world) { w.ssoLogin("dev") }, "login": (*world).consoleLogin} {
		t.Run(folder, func(t *testing.T) {
			virtually(t, func(t *testing.T, w *world) {
				login(w)
				cfg, _ := w.start()
				require.NoError(t, w.call(cfg))
				time.Sleep(2 * time.Hour)
				paths, err := filepath.Glob(filepath.Join(w.home, ".aws", folder, "cache", "*.json"))
				require.NoError(t, err)
				whole, err := os.ReadFile(paths[0])
				require.NoError(t, err)
				w.write(paths[0])
				time.AfterFunc(50*time.Millisecond, func() { w.write(paths[0], string(whole)) })
				w.Expire()
				require.NoError(t, w.call(cfg))
			})
		})
	}
}

// The SSM agent rewrites a file of its own, with no expiry: https://github.com/aws/aws-sdk-go-v2/issues/2135.
func TestFileThatAnAgentRotatesCostsNoCall(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.credentials = filepath.Join(w.home, "ssm", "credentials")
		w.setenv("AWS_SHARED_CREDENTIALS_FILE", w.credentials)
		w.save(w.Issue(time.Hour))
		cfg, _ := w.start()
		for range 12 {
			require.NoError(t, w.poll(cfg, 30*time.Minute))
			w.save(w.Issue(time.Hour))
		}
		assert.Zero(t, w.refusals())
	})
}
