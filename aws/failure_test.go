package aws_test

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

func kindOf(err error) string {
	switch {
	case err == nil:
		return "success"
	case tokensource.NeedsLogin(err):
		return "login"
	case tokensource.IsFatal(err) && !tokensource.IsOutage(err):
		return "permanent"
	}
	return "transient"
}

// issuers holds a login for each action that issues keys.
var issuers = map[string]func(*world){
	"AssumeRole":                func(w *world) { w.roleProfile(w.Issue(0)) },
	"AssumeRoleWithWebIdentity": func(w *world) { w.webIdentity() },
	"GetRoleCredentials":        func(w *world) { w.ssoLogin("dev") },
	"CreateToken": func(w *world) {
		w.write(w.ssoLogin("dev"), `{"accessToken":"a","expiresAt":"1999-01-01T00:00:00Z","refreshToken":"`+marker+`","clientId":"c","clientSecret":"s"}`)
	},
	"ContainerCredentials": func(w *world) {
		w.container()
		w.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", marker)
	},
	"InstanceCredentials": func(w *world) {
		w.setenv("AWS_EC2_METADATA_DISABLED", "")
		w.write(w.configFile, "[default]", "role_arn = "+deployRole, "credential_source = Ec2InstanceMetadata")
	},
}

func TestIssuersFailureIsJudgedByItsStructure(t *testing.T) {
	for action, login := range issuers {
		refused := "permanent"
		if action == "GetRoleCredentials" || action == "CreateToken" {
			refused = "login"
		}
		for _, c := range []struct {
			status      int
			media, want string
		}{
			{400, "application/json", refused}, {400, "text/plain", refused}, {404, "text/xml", refused}, {422, "application/json", refused},
			{403, "text/html", "transient"}, {401, "text/html", "transient"}, {200, "text/html", "transient"}, {302, "text/plain", "transient"},
			{407, "text/plain", "transient"}, {408, "text/plain", "transient"}, {429, "application/json", "transient"}, {502, "application/json", "transient"},
		} {
			virtually(t, func(t *testing.T, w *world) {
				login(w)
				w.Handle(action, http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
					out.Header().Set("Content-Type", c.media)
					out.WriteHeader(c.status)
					_, _ = out.Write([]byte("<p>words that no table has</p>"))
				}))
				_, err := aws.Default(w.options()...).Token(t.Context())
				assert.Equal(t, c.want, kindOf(err), "%s, %+v: %v", action, c, err)
			})
		}
	}
}

func TestEmptySuccessIsTransientAndLeavesTheLoginAlone(t *testing.T) {
	logins := maps.Clone(issuers)
	logins["CreateOAuth2Token"] = func(w *world) { w.consoleLogin(); time.Sleep(time.Hour) }
	for action, login := range logins {
		for _, body := range []string{"", "{}", "<a><" + action + "Result><Credentials/></" + action + "Result></a>"} {
			virtually(t, func(t *testing.T, w *world) {
				login(w)
				source := aws.Default(w.options()...)
				w.Handle(action, http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) { _, _ = out.Write([]byte(body)) }))
				for range 2 { // the second reads what the first left on disk
					_, err := source.Token(t.Context())
					assert.Equal(t, "transient", kindOf(err), "%s, %q: %v", action, body, err)
				}
				assert.GreaterOrEqual(t, len(w.Requests(action)), 2, action)
			})
		}
	}
}

func TestEveryIssuersPauseIsObeyed(t *testing.T) {
	for action, login := range issuers {
		virtually(t, func(t *testing.T, w *world) {
			login(w)
			w.Fail(action, fakeaws.Fault{Status: 429, Code: "Busy", Header: http.Header{"Retry-After": {time.Now().Add(9 * time.Second).UTC().Format(http.TimeFormat)}}})
			cfg, _ := w.start()
			require.NoError(t, w.call(cfg), action)
			asked := w.Requests(action)
			assert.Equal(t, 9*time.Second, asked[1].Time.Sub(asked[0].Time), action)
		})
	}
}

func TestInvalidIdentityTokenIsRetriedAsTheSDKDoesAndThenIsNoOutage(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.webIdentity()
		source := aws.Default(w.options(config.WithRetryMaxAttempts(0))...)
		invalid := fakeaws.Fault{Status: 400, Code: "InvalidIdentityToken", Message: "No OpenIDConnect provider found in your account"}
		w.Fail("AssumeRoleWithWebIdentity", invalid, invalid)
		_, err := source.Token(t.Context())
		require.NoError(t, err)
		asked := w.Requests("")
		assert.True(t, asked[2].Time.After(asked[0].Time), "with a backoff")

		w.Fail("AssumeRoleWithWebIdentity", slices.Repeat([]fakeaws.Fault{invalid}, 9)...)
		_, err = source.Token(t.Context())
		requirePermanent(t, err, "No OpenIDConnect provider")
	})
}

func TestRoleUnderAParentWithAGraceGetsItsKindAndHint(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.ssoLogin("dev")
		base, parent := w.start(tokensource.WithGrace(time.Hour))
		cfg, _ := w.startOn(aws.AssumeRole(base, parent, auditRole))
		require.NoError(t, w.call(cfg))
		w.EndLogin()
		w.Expire()
		err := w.call(cfg)
		assert.True(t, tokensource.NeedsLogin(err), err)
		assert.Equal(t, `run "aws sso login --profile dev"`, requireExpired(t, err).Hint)
	})
}

func TestEndedSSOLoginIsOneShortMessage(t *testing.T) {
	for name, end := range map[string]func(*world){
		"access token":  func(w *world) { w.ssoLogin("dev") },
		"refresh token": issuers["CreateToken"],
		"no token":      func(w *world) { require.NoError(w.t, os.Remove(w.ssoLogin("dev"))) },
	} {
		virtually(t, func(t *testing.T, w *world) {
			end(w)
			w.EndLogin()
			cfg, _ := w.start()
			text := requireExpired(t, w.call(cfg)).Error()
			assert.Less(t, len(text), 200, name)
			assert.Equal(t, 1, strings.Count(text, "aws sso login"), text)
		})
	}
}

// A portal answers for everybody with a certificate of its own while it is up.
type portal struct {
	*fakeaws.Cloud
	up atomic.Bool
}

func (p *portal) Do(req *http.Request) (*http.Response, error) {
	if p.up.Load() {
		return nil, errors.New("tls: failed to verify certificate: x509: certificate is valid for portal.example, not oidc.example")
	}
	return p.Cloud.Do(req)
}

// From https://github.com/fwdcloudsec/granted/issues/736.
func TestWrongCertificateAtAnSSORefreshIsAnOutageAndNotTheEndOfTheLogin(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.ssoLogin("dev")
		network := &portal{Cloud: w.Cloud}
		cfg, _ := w.startOn(aws.Default(w.options(config.WithHTTPClient(network))...))
		require.NoError(t, w.call(cfg))
		network.up.Store(true)
		time.Sleep(2 * time.Hour)
		err := w.call(cfg)
		assert.True(t, tokensource.IsOutage(err), err)
		require.ErrorContains(t, err, "portal.example")

		network.up.Store(false)
		w.EndLogin()
		time.Sleep(time.Minute)
		assert.True(t, tokensource.NeedsLogin(w.call(cfg)))
	})
}

func TestNoRequestForKeysFollowsARedirect(t *testing.T) {
	staying := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	loader := func(optFns ...func(*config.LoadOptions) error) tokensource.Source[aws.Keys] {
		return aws.FromLoader(func(ctx context.Context) (awssdk.Config, error) { return config.LoadDefaultConfig(ctx, optFns...) })
	}
	for action, login := range issuers {
		sources := map[string]func() tokensource.Source[aws.Keys]{
			"the SDK's client": func() tokensource.Source[aws.Keys] { return aws.Default() },
			"an http.Client":   func() tokensource.Source[aws.Keys] { return aws.Default(config.WithHTTPClient(&http.Client{})) },
		}
		switch action { // as the doc comment of FromLoader says
		case "AssumeRole", "AssumeRoleWithWebIdentity":
			sources["a plain loader"] = func() tokensource.Source[aws.Keys] { return loader() }
		case "GetRoleCredentials", "ContainerCredentials":
			sources["a careful loader"] = func() tokensource.Source[aws.Keys] {
				return loader(config.WithHTTPClient(staying), config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = staying }))
			}
		}
		for name, source := range sources {
			t.Run(action+"/"+name, func(t *testing.T) {
				w := newWorld(t)
				var followed atomic.Bool
				elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
				defer elsewhere.Close()
				server := w.Listen()
				defer server.Close()
				login(w)
				w.setenv("AWS_ENDPOINT_URL_STS", server.URL, "AWS_ENDPOINT_URL_SSO", server.URL, "AWS_ENDPOINT_URL_SSO_OIDC", server.URL,
					"AWS_EC2_METADATA_SERVICE_ENDPOINT", server.URL, "AWS_CONTAINER_CREDENTIALS_FULL_URI", server.URL+fakeaws.ContainerPath)
				w.Handle(action, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
				_, err := source().Token(t.Context())
				assert.Equal(t, "transient", kindOf(err), err)
				assert.NotEmpty(t, w.Requests(action))
				assert.False(t, followed.Load())
			})
		}
	}
}
