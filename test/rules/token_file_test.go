package rules_test

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
	"github.com/credfresh/credfresh/internal/issuertest"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/oauth"
	"github.com/credfresh/credfresh/tokensource/oidc"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

const role = "arn:aws:iam::444455556666:role/deploy"

func TestMain(m *testing.M) {
	fakegoogle.Isolate()
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

// A workload is a program that logs in with the token in a file.
type workload struct {
	assertion func(lifetime time.Duration) string // one that its issuer trusts
	token     func(context.Context) error
}

func anyAssertion(lifetime time.Duration) string {
	return string(fakegoogle.Assertion("workload", lifetime))
}

// checking refuses, in the given words, a request whose field is no live JWT.
func checking(field, refusal string, next http.Handler) *http.Client {
	return issuertest.Client(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		copied := req.Clone(req.Context())
		copied.Body, _ = req.GetBody()
		var claims jwt.RegisteredClaims
		if _, _, err := jwt.NewParser().ParseUnverified(copied.FormValue(field), &claims); err != nil || !claims.ExpiresAt.After(time.Now()) {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = w.Write([]byte(refusal))
			return
		}
		next.ServeHTTP(w, req)
	}))
}

func renewing[T any](t *testing.T, source tokensource.Source[T]) workload {
	token, closeAll := issuertest.Ask(tokensource.New(source))
	t.Cleanup(func() { assert.NoError(t, closeAll()) })
	return workload{anyAssertion, token}
}

// isolateAWS leaves the SDK's chain nothing but the given variables, in pairs.
func isolateAWS(t *testing.T, pairs ...string) {
	pairs = append([]string{
		"AWS_PROFILE", "", "AWS_ACCESS_KEY_ID", "", "AWS_SECRET_ACCESS_KEY", "", "AWS_REGION", fakeaws.Region, "AWS_EC2_METADATA_DISABLED", "true",
		"AWS_CA_BUNDLE", "", "AWS_CONFIG_FILE", os.DevNull, "AWS_SHARED_CREDENTIALS_FILE", os.DevNull, "AWS_ENDPOINT_URL", fakeaws.Endpoint,
	}, pairs...)
	for i := 0; i < len(pairs); i += 2 {
		t.Setenv(pairs[i], pairs[i+1])
	}
}

// A bufferingClient lets the SDK's bodies be read twice.
type bufferingClient struct{ *http.Client }

func (c bufferingClient) Do(req *http.Request) (*http.Response, error) {
	if err := req.ParseForm(); err != nil {
		return nil, err
	}
	buffered, err := http.NewRequestWithContext(req.Context(), req.Method, req.URL.String(), strings.NewReader(req.PostForm.Encode()))
	if err != nil {
		return nil, err
	}
	buffered.Header = req.Header
	return c.Client.Do(buffered)
}

func sts() awssdk.HTTPClient {
	return bufferingClient{checking("WebIdentityToken", "<R><Error><Code>ExpiredTokenException</Code><Message>Token expired</Message></Error></R>", fakeaws.New())}
}

func oauthIssuer(field, code string) oauth.Config {
	endpoint := issuertest.Endpoint(tokentest.NewIssuer(tokentest.Script{}), "")
	return oauth.Config{TokenURL: "https://issuer.test/token", ClientID: "app", HTTPClient: checking(field, `{"error":"`+code+`"}`, endpoint)}
}

var workloads = map[string]func(t *testing.T, path string) workload{
	"aws.Default": func(t *testing.T, path string) workload {
		isolateAWS(t, "AWS_WEB_IDENTITY_TOKEN_FILE", path, "AWS_ROLE_ARN", role)
		return renewing(t, aws.Default(config.WithHTTPClient(sts())))
	},
	"aws.WebIdentity": func(t *testing.T, path string) workload {
		cfg := fakeaws.New().Config()
		cfg.HTTPClient = sts()
		return renewing(t, aws.WebIdentity(cfg, role, oidc.File(path)))
	},
	"azure": func(t *testing.T, path string) workload {
		cloud := fakecloud.New(fakecloud.Options{})
		cred, err := azure.NewCredential(azure.Config{
			TenantID: fakecloud.TenantID, ClientID: fakecloud.ClientID, OIDCTokenFile: path,
			ClientOptions: azcore.ClientOptions{Transport: cloud}, DisableInstanceDiscovery: true,
		})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, cred.Close()) })
		return workload{cloud.Issuer.Assertion, func(ctx context.Context) error {
			_, err := cred.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://management.azure.com/.default"}})
			return err
		}}
	},
	"google": func(t *testing.T, path string) workload {
		cloud := fakegoogle.New(time.Hour)
		cred, err := google.NewCredential(google.Config{CredentialsJSON: cloud.Federation(path).JSON(), Transport: cloud})
		require.NoError(t, err)
		token, closeAll := issuertest.Ask(cred.Renewer())
		t.Cleanup(func() { assert.NoError(t, closeAll()) })
		return workload{anyAssertion, token}
	},
	"oauth.TokenExchange": func(t *testing.T, path string) workload {
		return renewing(t, oauth.TokenExchange(oauthIssuer("subject_token", "invalid_request"), "jwt", oidc.File(path)))
	},
	"oauth.JWTBearer": func(t *testing.T, path string) workload {
		return renewing(t, oauth.JWTBearer(oauthIssuer("assertion", "invalid_grant"), oidc.File(path)))
	},
	"oauth.Config.ClientAssertion": func(t *testing.T, path string) workload {
		c := oauthIssuer("client_assertion", "invalid_client")
		c.ClientAssertion = oidc.File(path)
		return renewing(t, oauth.ClientCredentials(c))
	},
}

// inEachWorkload runs test in virtual time, with a function that writes the file.
func inEachWorkload(t *testing.T, test func(t *testing.T, w workload, path string, write func(string))) {
	for name, start := range workloads {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "token")
				write := func(text string) { assert.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
				write("unread")
				test(t, start(t, path), path, write)
			})
		})
	}
}

func TestAStaleTokenFileIsAnEndedLoginThatNamesTheFile(t *testing.T) {
	inEachWorkload(t, func(t *testing.T, w workload, path string, write func(string)) {
		write(w.assertion(time.Minute))
		time.Sleep(3 * time.Hour)
		began := time.Now()
		err := w.token(t.Context())
		assert.True(t, tokensource.NeedsLogin(err), "%v", err)
		assert.ErrorContains(t, err, path)
		assert.Zero(t, time.Since(began))
	})
}

func TestATokenFileThatIsFiveSecondsLateIsWaitedFor(t *testing.T) {
	inEachWorkload(t, func(t *testing.T, w workload, _ string, write func(string)) {
		write(w.assertion(time.Minute))
		time.Sleep(time.Minute + time.Second)
		time.AfterFunc(5*time.Second, func() { write(w.assertion(time.Hour)) })
		assert.NoError(t, w.token(t.Context()))
	})
}

func TestATokenFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	for name, save := range map[string]func(string) (string, error){
		"a byte order mark": unicode.UTF8BOM.NewEncoder().String,
		"UTF-16":            unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String,
		"quotes":            func(text string) (string, error) { return ` "` + text + `"`, nil },
	} {
		t.Run(name, func(t *testing.T) {
			inEachWorkload(t, func(t *testing.T, w workload, _ string, write func(string)) {
				text, err := save(w.assertion(time.Hour))
				require.NoError(t, err)
				write(text)
				assert.NoError(t, w.token(t.Context()))
			})
		})
	}
}
