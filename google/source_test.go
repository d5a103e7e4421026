package google_test

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
	"github.com/credfresh/credfresh/tokensource"
)

const gcloudFile = "application_default_credentials.json"

// newHome returns where gcloud writes its file for a new user.
func newHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("APPDATA", filepath.Join(home, ".config"))
	return filepath.Join(home, ".config", "gcloud", gcloudFile)
}

func TestDefaultCredentialsAreFoundInOrder(t *testing.T) {
	w, path, dir := onLoopback(t), newHome(t), t.TempDir()
	t.Setenv("CLOUDSDK_CONFIG", dir)
	w.worksAs(fakegoogle.Machine, w.credential(google.Config{}), 0)

	fakegoogle.Write(t, path, w.User(ann).JSON())
	w.worksAs(ann, w.credential(google.Config{}), 0)

	fakegoogle.Write(t, filepath.Join(dir, gcloudFile), w.User(bob).JSON())
	w.worksAs(bob, w.credential(google.Config{}), 0)

	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", ` "`+w.Key(robot).Save(t)+"\"\r")
	w.worksAs(robot, w.credential(google.Config{}), 0)
}

func TestWithNoCredentialsItAsksForALoginAndThenUsesIt(t *testing.T) {
	google.WithoutMetadataServer(t)
	path := newHome(t)
	inVirtualTime(t, func(w world) {
		credential := w.credential(google.Config{})
		err := w.failure(credential)
		assert.Equal(w.T, "login", kindOf(err))
		assert.ErrorContains(w.T, err, loginHint)

		fakegoogle.Write(w.T, path, w.User(ann).With("quota_project_id", "billed").JSON())
		time.Sleep(time.Minute)
		got, err := w.call(credential)
		require.NoError(w.T, err)
		assert.Equal(w.T, labels{ann, "billed"}, got)
	})
}

func TestANewLoginEndsAGrace(t *testing.T) {
	inVirtualTime(t, func(w world) {
		path := w.User(ann).Save(w.T)
		credential := w.credential(google.Config{CredentialsFile: path}, tokensource.WithGrace(time.Hour))
		w.worksAs(ann, credential, 0)
		w.EndLogins()
		time.AfterFunc(90*time.Minute, func() { fakegoogle.Write(w.T, path, w.User(ann).JSON()) })
		w.worksAs(ann, credential, 3*time.Hour)
	})
}

func TestARenewalKeepsToWhatWorkedWhenTheFileIsOfNoUse(t *testing.T) {
	for reason, replacement := range map[string]func(world) []byte{
		"is for " + bob + " and not " + ann: func(w world) []byte { return w.User(bob).JSON() },
		"is for " + robot:                   func(w world) []byte { return w.Key(robot).JSON() },
		"not valid JSON":                    func(w world) []byte { return w.User(ann).JSON()[:40] },
		"expired or revoked":                func(w world) []byte { return w.User(ann).With("refresh_token", "old").JSON() },
		"cannot read":                       nil,
	} {
		path := newHome(t)
		inVirtualTime(t, func(w world) {
			var log bytes.Buffer
			fakegoogle.Write(w.T, path, w.User(ann).JSON())
			credential := w.credential(google.Config{}, tokensource.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
			w.worksAs(ann, credential, 0)
			require.NoError(w.T, os.Remove(path))
			if replacement != nil {
				fakegoogle.Write(w.T, path, replacement(w))
			}
			w.worksAs(ann, credential, 3*time.Hour)
			synctest.Wait()
			assert.Equal(w.T, 1, strings.Count(log.String(), reason), log.String())
			assert.NotContains(w.T, log.String(), fakegoogle.Marker)

			w.EndLogins()
			time.Sleep(2 * time.Hour)
			err := w.failure(credential)
			assert.Equal(w.T, "login", kindOf(err))
			assert.ErrorContains(w.T, err, loginHint+" as "+ann)
		})
	}
}

func TestSomebodyElsesLoginDoesNotReviveAJob(t *testing.T) {
	inVirtualTime(t, func(w world) {
		path := w.User(ann).Save(w.T)
		credential := w.credential(google.Config{CredentialsFile: path})
		w.worksAs(ann, credential, 0)
		w.EndLogins()
		fakegoogle.Write(w.T, path, w.User(bob).JSON())
		time.Sleep(2 * time.Hour)
		assert.ErrorContains(w.T, w.failure(credential), "is for "+bob+" and not "+ann)

		fakegoogle.Write(w.T, path, w.User(ann).JSON())
		time.Sleep(time.Minute)
		w.worksAs(ann, credential, 0)
	})
}

func TestARotatedKeyIsPickedUpAndAnotherAccountsIsNotEvenTried(t *testing.T) {
	inVirtualTime(t, func(w world) {
		path := w.Key(robot).Save(w.T)
		credential := w.credential(google.Config{CredentialsFile: path})
		w.worksAs(robot, credential, 0)

		fakegoogle.Write(w.T, path, w.Key(deployer).JSON())
		w.worksAs(robot, credential, 50*time.Minute)
		assert.Len(w.T, w.Requests(), 2)

		fakegoogle.Write(w.T, path, w.Key(robot).With("token_uri", "https://rotated.test/token").JSON())
		w.worksAs(robot, credential, 50*time.Minute)
		assert.Equal(w.T, "rotated.test", w.Requests()[2].Host)
	})
}

func TestTheMetadataServerAndAFileNeverReplaceEachOther(t *testing.T) {
	w, path := onLoopback(t), newHome(t)
	machine := w.credential(google.Config{})
	w.worksAs(fakegoogle.Machine, machine, 0)

	fakegoogle.Write(t, path, w.User(ann).JSON())
	user := w.credential(google.Config{})
	w.RevokeTokens()
	w.worksAs(fakegoogle.Machine, machine, 0)

	require.NoError(t, os.Remove(path))
	w.EndLogins()
	assert.Equal(t, "login", kindOf(w.failure(user)))
}

func TestTheMetadataServerGivesIDTokensAndCanImpersonate(t *testing.T) {
	w := onLoopback(t)
	assert.Equal(t, "https://app.test/?a&b", w.grant(w.credential(google.Config{Audience: "https://app.test/?a&b"})).Audience)
	assert.Equal(t, robot, w.grant(w.credential(google.Config{Impersonate: robot})).Principal)
}

func TestTheMetadataServersFailures(t *testing.T) {
	for _, c := range []struct {
		reply      fakegoogle.Reply
		kind, want string
	}{
		{fakegoogle.Reply{Status: 404, Body: "<!DOCTYPE html>"}, "permanent", "this machine has no service account"},
		{fakegoogle.Reply{Status: 403, Body: "Unable to generate access token\nmore"}, "permanent", "Forbidden: Unable to generate access token"},
		{fakegoogle.Reply{Status: 503}, "transient", "503 Service Unavailable"},
		{fakegoogle.Reply{Status: 302, Header: http.Header{"Location": {"/computeMetadata/v1/instance/service-accounts/default/x"}}}, "transient", "no redirect"},
	} {
		w := onLoopback(t)
		w.FailWith("/", c.reply)
		err := w.failure(w.credential(google.Config{}, tokensource.WithRetryBudget(0)))
		assert.Equal(t, c.kind, kindOf(err))
		assert.ErrorContains(t, err, c.want)
		assert.Len(t, w.Requests(), 1)
	}
}

// As in https://github.com/divviup/prio-server/issues/714.
func TestAServiceAccountThatTheMetadataServerMislaysIsAnOutage(t *testing.T) {
	w := onLoopback(t)
	credential := w.credential(google.Config{}, tokensource.WithRetryBudget(0))
	token, err := credential.Renewer().Token(t.Context())
	require.NoError(t, err)
	w.FailWith("/computeMetadata", fakegoogle.Reply{Status: 404, Body: "Not Found"})
	_, err = credential.Renewer().Replace(t.Context(), token)
	assert.Equal(t, "transient", kindOf(err), "%v", err)
}

// The stale token is from https://github.com/googleapis/google-cloud-go/issues/12440.
func TestAWorkloadWaitsBrieflyForItsPlatformToRewriteTheAssertion(t *testing.T) {
	for name, spoil := range map[string]func(path string) error{
		"stale": func(path string) error {
			return os.WriteFile(path, fakegoogle.Assertion("workload", -time.Hour), 0o600)
		},
		"empty":   func(path string) error { return os.Truncate(path, 0) },
		"missing": os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(w world) {
				path := filepath.Join(w.TempDir(), "assertion")
				rewrite := func() { fakegoogle.Write(w.T, path, fakegoogle.Assertion("workload", 24*time.Hour)) }
				pause := func() {
					time.Sleep(3 * time.Hour) // the Renewer goes quiet, and its token expires
					require.NoError(w.T, spoil(path))
				}
				rewrite()
				credential := w.from(w.Federation(path))
				w.worksAs("workload", credential, 0)
				for range 2 {
					pause()
					time.AfterFunc(5*time.Second, rewrite)
					w.worksAs("workload", credential, 0)
				}

				pause()
				assert.Contains(w.T, []string{"login", "permanent"}, kindOf(w.failure(credential)))
			})
		})
	}
}

func TestWindDownNamesTheAssertionThatWasRefused(t *testing.T) {
	inVirtualTime(t, func(w world) {
		path := fakegoogle.Write(w.T, filepath.Join(w.TempDir(), "assertion"), fakegoogle.Assertion("workload", 10*time.Minute))
		credential := w.from(w.Federation(path))
		w.worksAs("workload", credential, 0)
		ctx, cancel := credential.Renewer().WindDown(w.Context(), time.Hour) // so the first failure stops the job
		defer cancel()
		<-ctx.Done()
		var ended *tokensource.ExpiredTokenError
		require.ErrorAs(w.T, context.Cause(ctx), &ended)
		assert.False(w.T, ended.Outage)
		assert.Contains(w.T, ended.Hint, path)
		assert.Greater(w.T, time.Until(ended.Expiry), 15*time.Minute, "time to save")
	})
}

func TestAPlatformThatIsALittleLateWindsNoJobDown(t *testing.T) {
	inVirtualTime(t, func(w world) {
		path := fakegoogle.Write(w.T, filepath.Join(w.TempDir(), "assertion"), fakegoogle.Assertion("workload", 10*time.Minute))
		credential := w.from(w.Federation(path))
		w.worksAs("workload", credential, 0)
		time.AfterFunc(time.Until(credential.Renewer().Status().RenewAt)+15*time.Second, func() {
			fakegoogle.Write(w.T, path, fakegoogle.Assertion("workload", 24*time.Hour))
		})
		ctx, cancel := credential.Renewer().WindDown(w.Context(), 30*time.Minute)
		defer cancel()
		w.worksAs("workload", credential, time.Hour)
		assert.NoError(w.T, context.Cause(ctx))
	})
}

func TestAnIdleGroupKeepsAMemberWhoseWorkforceLoginHasRotated(t *testing.T) {
	inVirtualTime(t, func(w world) {
		file := w.WorkforceUser(ann)
		group := tokensource.NewGroup(func(string) tokensource.Source[string] {
			return tokensource.Derive(w.from(file).Renewer(), func(_ context.Context, token tokensource.Token[string]) (tokensource.Token[string], error) {
				return token, nil
			})
		})
		defer group.Close()
		for range 2 {
			_, err := group.Renewer("tenant").Token(w.Context())
			require.NoError(w.T, err)
			time.Sleep(8 * time.Hour)
		}
	})
}
