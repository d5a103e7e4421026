package aws_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/issuertest"
	"github.com/credfresh/credfresh/tokensource"
)

// The first ID and its account are the example of Tal Be'ery's "A short note on AWS KEY ID".
const (
	firstAccount     = "029608264753"
	inFirstAccount   = "ASIAQNZGKIQY56JQ7WML"
	alsoInFirst      = "ASIAQNZGKIQY56JQ7AAA"
	inAnotherAccount = "ASIAY34FZKBOKMUTVV7A"
	anotherAccount   = "609629065308"
)

func TestNewKeysInAFileAreFollowedOnlyWithinTheAccount(t *testing.T) {
	principal := func(account string) string {
		return "x_principal_arn = arn:aws:sts::" + account + ":assumed-role/dev/ann"
	}
	for name, c := range map[string]struct {
		first, next, firstLine, nextLine string
		stsSays                          string // empty if it must not be asked
		followed                         bool
	}{
		"the IDs agree":                      {first: inFirstAccount, next: alsoInFirst, followed: true},
		"STS confirms that the IDs differ":   {first: inFirstAccount, next: inAnotherAccount, stsSays: anotherAccount},
		"STS shows that the IDs are made up": {first: inFirstAccount, next: inAnotherAccount, stsSays: firstAccount, followed: true},
		"the IDs encode nothing":             {first: "minio-1", next: "minio-2", followed: true},
		"the principals differ":              {first: "old", next: "new", firstLine: principal(firstAccount), nextLine: principal(anotherAccount)},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, func(t *testing.T, w *world) {
				sts := issuertest.Client(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
					assert.NotEmpty(t, c.stsSays, "STS was asked")
					_, _ = fmt.Fprintf(out, "<R><GetCallerIdentityResult><Account>%s</Account></GetCallerIdentityResult></R>", c.stsSays)
				}))
				w.save(awssdk.Credentials{AccessKeyID: c.first, SecretAccessKey: marker, SessionToken: marker}, c.firstLine)
				source := aws.Default(w.options(config.WithHTTPClient(sts))...)
				_, err := source.Token(t.Context())
				require.NoError(t, err)

				w.save(awssdk.Credentials{AccessKeyID: c.next, SecretAccessKey: marker + "2", SessionToken: marker + "2"}, c.nextLine)
				token, err := source.Token(t.Context())
				if c.followed {
					require.NoError(t, err)
					assert.Equal(t, c.next, token.Value.AccessKeyID)
					return
				}
				assert.True(t, tokensource.IsFatal(err))
				assert.ErrorContains(t, err, "for account "+anotherAccount+", and the program began in "+firstAccount)
			})
		})
	}
}

func TestReplacedKeysGetThroughTheSDKsCacheWithinASecond(t *testing.T) {
	for _, lifetime := range []time.Duration{0, time.Hour} {
		virtually(t, func(t *testing.T, w *world) {
			w.save(w.Issue(lifetime))
			ours, renewer := w.start()
			cfg, err := config.LoadDefaultConfig(t.Context(), w.options(config.WithCredentialsProvider(ours.Credentials))...)
			require.NoError(t, err)
			require.NoError(t, w.call(cfg))

			next := w.Issue(lifetime)
			w.save(next)
			old, err := renewer.Token(t.Context())
			require.NoError(t, err)
			renewed, err := renewer.Replace(t.Context(), old)
			require.NoError(t, err)
			require.Equal(t, next.AccessKeyID, renewed.Value.AccessKeyID)
			time.Sleep(time.Second)
			require.NoError(t, w.call(cfg))
			assert.Equal(t, next.AccessKeyID, w.lastKey())
		})
	}
}

func TestASessionTokenUnderItsOldNameIsRead(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		keys := w.Issue(time.Hour)
		w.write(w.credentials, "[default]", "aws_access_key_id = "+keys.AccessKeyID, "aws_secret_access_key = "+keys.SecretAccessKey, "aws_security_token = "+keys.SessionToken)
		cfg, _ := w.start()
		assert.NoError(t, w.call(cfg))
	})
}

func TestARolesRequestGoesToTheGeneralEndpoint(t *testing.T) {
	for name, logIn := range map[string]func(*world){
		"a web identity": func(w *world) { w.webIdentity() },
		"a profile": func(w *world) {
			w.write(w.credentials, profile("base", w.Issue(0)))
			w.write(w.configFile, "[default]", "role_arn = "+deployRole, "source_profile = base")
		},
	} {
		virtually(t, func(t *testing.T, w *world) {
			logIn(w)
			w.setenv("AWS_ENDPOINT_URL", "https://minio.test")
			var hosts []string
			client := issuertest.Client(http.HandlerFunc(func(out http.ResponseWriter, req *http.Request) {
				hosts = append(hosts, req.URL.Host)
				w.ServeHTTP(out, req)
			}))
			_, err := aws.Default(config.WithHTTPClient(client)).Token(t.Context())
			require.NoError(t, err, name)
			assert.Equal(t, []string{"minio.test"}, hosts, name)
		})
	}
}
