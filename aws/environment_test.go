package aws_test

import (
	"fmt"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/tokensource"
)

func TestExportedKeysWithAPastExpiryFailWithoutARequest(t *testing.T) {
	for _, variable := range []string{"AWS_CREDENTIAL_EXPIRATION", "AWS_SESSION_EXPIRATION", "AWSUME_EXPIRATION"} {
		virtually(t, func(t *testing.T, w *world) {
			keys := w.Issue(-time.Minute)
			w.export(keys)
			w.setenv(variable, stamp(keys.Expires))
			cfg, _ := w.start(tokensource.WithGrace(time.Hour))
			expired := requireExpired(t, w.call(cfg))
			assert.ErrorContains(t, expired, variable)
			assert.WithinDuration(t, keys.Expires, expired.Expiry, 0)
			assert.Empty(t, w.Requests(""))
		})
	}
}

func TestExportedKeysWarnEarlyAndWorkToTheEnd(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		keys := w.Issue(time.Hour)
		w.export(keys)
		w.setenv("AWS_CREDENTIAL_EXPIRATION", stamp(keys.Expires))
		cfg, _ := w.start()
		require.NoError(t, w.poll(cfg, 39*time.Minute))
		assert.Empty(t, w.warnings())
		require.NoError(t, w.poll(cfg, 2*time.Minute))
		assert.Contains(t, w.warnings(), "export new keys")
		require.NoError(t, w.poll(cfg, 19*time.Minute))
		require.ErrorIs(t, w.call(cfg), tokensource.ErrExpiredToken)
		assert.Zero(t, w.refusals())
	})
}

func TestExportedKeysWithNoReadableExpiryEndWhenAWSSaysSo(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.export(w.Issue(time.Hour))
		w.setenv("AWS_CREDENTIAL_EXPIRATION", marker)
		cfg, _ := w.start()
		require.NoError(t, w.poll(cfg, time.Hour))
		assert.Contains(t, w.warnings(), "AWS_CREDENTIAL_EXPIRATION")
		err := w.call(cfg)
		assert.Contains(t, requireExpired(t, err).Hint, "AWS_SESSION_TOKEN")
		assert.NotContains(t, everyForm(err)+w.warnings(), marker)
	})
}

func TestLongTermKeysNeverWarnOrExpire(t *testing.T) {
	const leftOver = "1999-01-01T00:00:00Z"
	for _, give := range []func(*world, awssdk.Credentials){
		func(w *world, keys awssdk.Credentials) { w.save(keys, "aws_expiration = "+leftOver) },
		func(w *world, keys awssdk.Credentials) {
			w.export(keys)
			w.setenv("AWS_CREDENTIAL_EXPIRATION", leftOver)
		},
	} {
		virtually(t, func(t *testing.T, w *world) {
			give(w, w.Issue(0))
			cfg, renewer := w.start()
			ctx, cancel := renewer.WindDown(t.Context(), 15*time.Minute)
			defer cancel()
			require.NoError(t, w.poll(cfg, 2*time.Hour))
			keys, err := cfg.Credentials.Retrieve(ctx)
			require.NoError(t, err)
			assert.False(t, keys.CanExpire)
			assert.NoError(t, ctx.Err())
			assert.Empty(t, w.warnings())
		})
	}
}

func TestChangingTheEnvironmentDoesNotChangeWhoYouAre(t *testing.T) {
	for name, give := range map[string]func(*world, awssdk.Credentials){
		"exported keys":   (*world).export,
		"default profile": func(w *world, keys awssdk.Credentials) { w.save(keys, profile("other", w.Issue(0))) },
		"named profile": func(w *world, keys awssdk.Credentials) {
			w.write(w.credentials, profile("dev", keys), profile("other", w.Issue(0)))
			w.setenv("AWS_PROFILE", "dev")
		},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, func(t *testing.T, w *world) {
				keys := w.Issue(0)
				give(w, keys)
				cfg, _ := w.start()
				w.export(w.Issue(0))
				w.setenv("AWS_PROFILE", "other")
				require.NoError(t, w.poll(cfg, 20*time.Minute))
				assert.Equal(t, keys.AccessKeyID, w.lastKey())
				assert.Empty(t, w.warnings())
			})
		})
	}
}

func TestEnvironmentThatWouldHideTheContainerIsAnError(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.container()
		cfg, _ := w.start()
		w.export(w.Issue(0))
		requirePermanent(t, w.call(cfg), "environment have changed")
	})
}

func TestRoleOnExportedKeysEndsWithThem(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.write(w.configFile, "[profile deploy]", "role_arn = "+deployRole, "credential_source = Environment")
		options := w.options(config.WithSharedConfigProfile("deploy"))
		cfg, _ := w.startOn(aws.Default(options...))
		requirePermanent(t, w.call(cfg), "has no AWS_ACCESS_KEY_ID")

		keys := w.Issue(time.Hour)
		w.export(keys)
		w.setenv("AWS_CREDENTIAL_EXPIRATION", stamp(keys.Expires))
		cfg, _ = w.startOn(aws.Default(options...))
		require.NoError(t, w.poll(cfg, 99*time.Minute))
		assert.ErrorContains(t, requireExpired(t, w.poll(cfg, 5*time.Minute)), "AWS_CREDENTIAL_EXPIRATION")
	})
}

// An env file keeps its quotes and carriage returns under "docker run --env-file".
func TestExportedKeysAsPeoplePasteThem(t *testing.T) {
	for _, form := range []string{"%s\r", " %s ", `"%s"`, "'%s'\r"} {
		virtually(t, func(t *testing.T, w *world) {
			keys := w.Issue(time.Hour)
			w.setenv("AWS_ACCESS_KEY_ID", fmt.Sprintf(form, keys.AccessKeyID), "AWS_SECRET_ACCESS_KEY", fmt.Sprintf(form, keys.SecretAccessKey),
				"AWS_SESSION_TOKEN", fmt.Sprintf(form, keys.SessionToken))
			token, err := aws.Default(w.options()...).Token(t.Context())
			require.NoError(t, err)
			assert.True(t, token.Value == aws.Keys{AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken}, form)
		})
	}
}
