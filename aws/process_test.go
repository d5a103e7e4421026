//go:build unix

package aws_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

// process makes script the credential_process of the default profile.
func (w *world) process(script string, more ...string) {
	path := filepath.Join(w.home, "login tool")
	w.write(path, script)
	w.write(w.configFile, append([]string{"[default]", `credential_process = sh "` + path + `"`}, more...)...)
}

func reply(keys awssdk.Credentials) string {
	return fmt.Sprintf(`{"Version":1,"AccessKeyId":%q,"SecretAccessKey":%q,"SessionToken":%q,"Expiration":%q}`,
		keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, stamp(keys.Expires))
}

func prints(text string) string { return "printf %s '" + text + "'" }

func TestProcessThroughARenewalAndItsEnd(t *testing.T) {
	for _, name := range []string{"default", "deploy"} {
		t.Run(name, func(t *testing.T) {
			virtually(t, func(t *testing.T, w *world) {
				role := []string{"[profile deploy]", "role_arn = " + deployRole, "source_profile = default"}
				w.setenv("AWS_PROFILE", name)
				runs := filepath.Join(w.home, "runs")
				w.process("echo >>'"+runs+"'; "+prints(reply(w.Issue(time.Hour))), role...)
				cfg, _ := w.start()
				require.NoError(t, w.poll(cfg, 30*time.Minute))
				ran, err := os.ReadFile(runs)
				require.NoError(t, err)
				assert.Len(t, ran, 1)

				w.process(prints(reply(w.Issue(70*time.Minute))), role...)
				require.NoError(t, w.poll(cfg, 45*time.Minute))
				assert.Zero(t, w.refusals())

				w.process("echo 'Your session has expired' >&2; exit 1", role...)
				expired := requireExpired(t, w.poll(cfg, time.Hour))
				assert.ErrorContains(t, expired, "Your session has expired")
				assert.Contains(t, expired.Hint, `credential_process of profile "default"`)
			})
		})
	}
}

func TestProcessOutputAmongNoise(t *testing.T) {
	w := newWorld(t)
	keys := w.Issue(time.Hour)
	for name, script := range map[string]string{
		"notices":         "echo 'Update {now}'; echo warning >&2; " + prints(reply(keys)) + "; echo; echo done",
		"Windows":         prints("\uFEFF" + strings.ReplaceAll(reply(keys), ",", ",\r\n") + "\x1b[0m\r\n"),
		"Python's date":   prints(strings.Replace(reply(keys), `Z"}`, `+00:00"}`, 1)),
		"a decimal point": prints(strings.Replace(reply(keys), `:1,`, `:1.0,`, 1)),
		"padded values":   prints(strings.Replace(reply(keys), `","Expiration`, ` ","Expiration`, 1)),
		"unknown fields":  prints(strings.Replace(reply(keys), "{", `{"More":{"a":1},`, 1)),
		"a child lingers": "sleep 2 & " + prints(reply(keys)),
	} {
		w.process(script)
		token, err := aws.Default(w.options()...).Token(t.Context())
		require.NoError(t, err, name)
		assert.True(t, keys.SessionToken == token.Value.SessionToken, name)
		assert.WithinDuration(t, keys.Expires, token.Expiry, time.Second, name)
	}
}

func TestBrokenProcessOutputIsNotLeaked(t *testing.T) {
	w := newWorld(t)
	good := reply(awssdk.Credentials{AccessKeyID: "ASIAEXAMPLE", SecretAccessKey: marker, Expires: time.Now().Add(time.Hour)})
	for says, output := range map[string]string{
		"broken JSON":    good[:len(good)-9],
		"no JSON object": "export AWS_SECRET_ACCESS_KEY=" + marker,
		`"Version": 1`:   strings.Replace(good, ":1,", ":2,", 1),
		"AccessKeyId":    strings.Replace(good, "AccessKeyId", "Id", 1),
		"Expiration":     strings.Replace(good, `"Expiration":"`, `"Expiration":"`+marker, 1),
	} {
		w.process(prints(output))
		for source, says := range map[tokensource.Source[aws.Keys]]string{
			aws.Default(w.options()...):                                says,
			aws.FromProvider(processcreds.NewProvider(prints(output))): "credential_process",
		} {
			_, err := source.Token(t.Context())
			requirePermanent(t, err, says)
			assert.NotContains(t, everyForm(err), marker)
		}
	}
}

// A tool written in Go prints this for a time that it has not set.
func TestProcessWithAZeroExpirationStatesNone(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world, load loadFunc) {
		w.process(prints(reply(w.Issue(0))))
		cfg, err := load(t.Context(), w.options()...)
		require.NoError(t, err)
		require.NoError(t, w.call(cfg))
	})
}

func TestProfileThatNowRunsAnotherProcessIsNotFollowed(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		keys := w.Issue(time.Hour)
		w.process(prints(reply(keys)))
		cfg, _ := w.start()
		require.NoError(t, w.call(cfg))
		w.write(w.configFile, "[default]", "credential_process = "+prints(reply(w.Issue(12*time.Hour))))
		require.NoError(t, w.poll(cfg, 50*time.Minute))
		assert.Equal(t, keys.AccessKeyID, w.lastKey())
		assert.Contains(t, w.warnings(), "credential_process")
	})
}
