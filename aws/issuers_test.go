package aws_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/logincreds"
	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

// ssoLogin selects an SSO profile and returns the path of its cached token.
func (w *world) ssoLogin(name string) string {
	w.write(w.configFile, "[profile "+name+"]", "sso_session = work", "sso_account_id = 444455556666", "sso_role_name = admin",
		"[sso-session work]", "sso_region = us-east-1", "sso_start_url = https://portal.example/start")
	w.setenv("AWS_PROFILE", name)
	path, err := ssocreds.StandardCachedTokenFilepath("work")
	require.NoError(w.t, err)
	w.write(path, fmt.Sprintf(`{"accessToken":%q,"expiresAt":%q,"refreshToken":%[1]q,"clientId":"c","clientSecret":%[1]q}`,
		marker, stamp(time.Now().Add(time.Hour))))
	return path
}

func (w *world) consoleLogin() {
	w.write(w.configFile, "[default]", "login_session = arn:aws:iam::111122223333:user/demo")
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(w.t, err)
	der, err := x509.MarshalECPrivateKey(key)
	require.NoError(w.t, err)
	path, err := logincreds.StandardCachedTokenFilepath("arn:aws:iam::111122223333:user/demo", "")
	require.NoError(w.t, err)
	keys := w.Issue(15 * time.Minute)
	w.write(path, fmt.Sprintf(`{"accessToken":{"accessKeyId":%q,"secretAccessKey":%q,"sessionToken":%q,"accountId":%q,"expiresAt":%q},
		"clientId":"c","refreshToken":%q,"dpopKey":%q}`, keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken,
		fakeaws.Account, stamp(keys.Expires), marker, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
}

// earlyConsoleLogin is for tests that expect its keys to be renewed before they expire.
func (w *world) earlyConsoleLogin() {
	needsNewerSDK(w.t)
	w.consoleLogin()
}

func (w *world) webIdentity() string {
	path := filepath.Join(w.home, "web-token")
	w.write(path, marker)
	w.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", path, "AWS_ROLE_ARN", deployRole)
	return path
}

func (w *world) container() {
	w.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", fakeaws.Endpoint+fakeaws.ContainerPath)
}

func TestEachIssuerThroughRenewalsAnOutageAndTheEndOfItsLogin(t *testing.T) {
	for name, c := range map[string]struct {
		login func(*world)
		hint  string
	}{
		"SSO":           {func(w *world) { w.ssoLogin("dev") }, "aws sso login --profile dev"},
		"console login": {(*world).earlyConsoleLogin, "aws login --profile default"},
		"web identity":  {func(w *world) { w.webIdentity() }, "web-token"},
		"container":     {(*world).container, "container's role"},
		"role on SSO": {func(w *world) {
			w.ssoLogin("dev")
			w.write(w.credentials, "[deploy]", "role_arn = "+deployRole, "source_profile = dev")
			w.setenv("AWS_PROFILE", "deploy")
		}, "aws sso login --profile dev"},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, func(t *testing.T, w *world) {
				c.login(w)
				cfg, renewer := w.start()
				began := time.Now()
				for range 18 {
					require.NoError(t, w.poll(cfg, 10*time.Minute))
					assert.Greater(t, time.Until(renewer.Status().Expiry), 7*time.Minute, "renewed early")
				}
				assert.Equal(t, 3*time.Hour, time.Since(began), "nobody waited")
				assert.Zero(t, w.refusals())
				assert.Empty(t, w.warnings())

				w.SetDown(true)
				assert.True(t, requireExpired(t, w.poll(cfg, 2*time.Hour)).Outage, "an outage is not the end of the login")
				w.SetDown(false)
				time.Sleep(5 * time.Second)
				require.NoError(t, w.call(cfg))

				w.EndLogin()
				expiry := renewer.Status().Expiry
				require.NoError(t, w.poll(cfg, time.Until(expiry)-time.Minute), "the keys serve out their time")
				assert.Contains(t, w.warnings(), c.hint, "the warning says what to do")
				err := w.poll(cfg, 5*time.Minute)
				expired := requireExpired(t, err)
				assert.Contains(t, expired.Hint, c.hint)
				assert.False(t, expired.Outage)
				assert.NotContains(t, everyForm(err)+w.warnings(), marker)

				w.Login()
				time.Sleep(5 * time.Second)
				require.NoError(t, w.call(cfg))
			})
		})
	}
}

func TestConsoleLoginIsRenewedAndEndsOnAnySDK(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.consoleLogin()
		cfg, _ := w.start()
		require.NoError(t, w.poll(cfg, 3*time.Hour))
		time.Sleep(time.Until(time.Now().Truncate(15 * time.Minute).Add(15*time.Minute - 5*time.Second)))
		require.NoError(t, w.call(cfg), "in the last moments of the keys")
		assert.Zero(t, w.refusals())

		w.EndLogin()
		expired := requireExpired(t, w.poll(cfg, time.Hour))
		assert.Contains(t, expired.Hint, "aws login --profile default")
		assert.False(t, expired.Outage)
	})
}

// A blackHole never answers its first request.
type blackHole struct {
	*fakeaws.Cloud
	used, abandoned atomic.Bool
}

func (h *blackHole) Do(req *http.Request) (*http.Response, error) {
	if !h.used.Swap(true) {
		select {
		case <-req.Context().Done():
			h.abandoned.Store(true)
		case <-time.After(24 * time.Hour):
		}
	}
	return h.Cloud.Do(req)
}

func TestRequestToAnIssuerEndsWithItsFetch(t *testing.T) {
	for _, login := range []func(*world){func(w *world) { w.roleProfile(w.Issue(0)) }, func(w *world) { w.ssoLogin("dev") }} {
		virtually(t, func(t *testing.T, w *world) {
			defer time.Sleep(25 * time.Hour) // which ends the request in any case
			login(w)
			hole := &blackHole{Cloud: w.Cloud}
			cfg, err := aws.LoadConfig(t.Context(), w.options(config.WithHTTPClient(hole))...)
			require.NoError(t, err)
			assert.Len(t, cfg.APIOptions, 1, "the program's own clients get only the hook")
			require.NoError(t, os.Remove(w.configFile)) // so that each fetch has the same providers
			require.ErrorContains(t, w.call(cfg), "timed out")
			time.Sleep(time.Minute)
			assert.True(t, hole.abandoned.Load())
			assert.NoError(t, w.call(cfg))
		})
	}
}

func TestSSOThatIsNotLoggedInFailsAtOnce(t *testing.T) {
	for name, cached := range map[string]string{
		"no token":         "",
		"broken":           `{"accessToken":"` + marker,
		"no refresh token": `{"accessToken":"` + marker + `","expiresAt":"1999-01-01T00:00:00Z"}`,
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, func(t *testing.T, w *world) {
				path := w.ssoLogin("team's $dev")
				if w.write(path, cached); cached == "" {
					require.NoError(t, os.Remove(path))
				}
				cfg, _ := w.start(tokensource.WithGrace(time.Hour))
				err := w.call(cfg)
				assert.Contains(t, requireExpired(t, err).Hint, `--profile 'team'\''s $dev'`)
				assert.NotContains(t, everyForm(err), marker)
				assert.Empty(t, w.Requests(""))
			})
		})
	}
}

func TestWebIdentityTokenIsReadForEachRenewal(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		path := w.webIdentity()
		cfg, _ := w.start()
		require.NoError(t, w.call(cfg))
		w.write(path, "second")
		require.NoError(t, w.poll(cfg, 45*time.Minute))
		assert.Equal(t, "second", w.Requests("AssumeRoleWithWebIdentity")[1].Form.Get("WebIdentityToken"))
		require.NoError(t, os.Remove(path))
		assert.Contains(t, requireExpired(t, w.poll(cfg, time.Hour)).Hint, path)
	})
}

func TestContainerTokenIsReadForEachRenewalAndTrimmed(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		path := filepath.Join(w.home, "authorization")
		w.container()
		w.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", path)
		var sent []string
		w.Handle("ContainerCredentials", http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			sent = append(sent, r.Header.Get("Authorization"))
			fmt.Fprint(out, `{"AccessKeyId":"AKIAEXAMPLE","SecretAccessKey":"secret"}`)
		}))
		source := aws.Default(w.options()...)
		for _, text := range []string{"first\n", "second\r\n"} {
			w.write(path, text)
			_, err := source.Token(t.Context())
			require.NoError(t, err)
		}
		assert.Equal(t, []string{"first", "second"}, sent)
	})
}

func TestInstanceKeysOutliveAMetadataOutageUntilAWSRefusesThem(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.setenv("AWS_EC2_METADATA_DISABLED", "")
		cfg, _ := w.start()
		require.NoError(t, w.poll(cfg, 90*time.Minute))
		assert.Len(t, w.Requests("InstanceCredentials"), 3)

		w.SetDown(true)
		w.Extend(3 * time.Hour)
		require.NoError(t, w.poll(cfg, 3*time.Hour))
		assert.True(t, requireExpired(t, w.poll(cfg, time.Hour)).Outage)

		w.SetDown(false)
		time.Sleep(5 * time.Second)
		require.NoError(t, w.call(cfg))
	})
}

func TestRoleOnInstanceKeysIsRenewedThroughAMetadataOutage(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.setenv("AWS_EC2_METADATA_DISABLED", "")
		w.write(w.configFile, "[default]", "role_arn = "+deployRole, "credential_source = Ec2InstanceMetadata")
		cfg, _ := w.start()
		require.NoError(t, w.call(cfg))
		w.Fail("InstanceCredentials", slices.Repeat([]fakeaws.Fault{{Status: 503}}, 100)...)
		w.Extend(2 * time.Hour)
		require.NoError(t, w.poll(cfg, 130*time.Minute))
		assert.Len(t, w.Requests("AssumeRole"), 4)
		assert.Empty(t, w.warnings())
	})
}

func TestNoKeysAnywhereSaysWhereItLooked(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.setenv("AWS_ACCESS_KEY_ID", "AKIAEXAMPLE")
		cfg, _ := w.start()
		err := w.call(cfg)
		requirePermanent(t, err, "the environment has no AWS_SECRET_ACCESS_KEY")
		assert.ErrorContains(t, err, w.credentials+" does not exist")

		w.save(w.Issue(time.Hour))
		time.Sleep(5 * time.Second)
		require.NoError(t, w.call(cfg), "nothing was pinned by the failure")
	})
}
