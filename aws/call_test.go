package aws_test

import (
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

func TestExpiredKeysSideBySideWithTheSDK(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.save(w.Issue(-time.Minute))
		measure := func(cfg awssdk.Config) (requests int, took time.Duration, err error) {
			before, began := len(w.Requests("")), time.Now()
			err = w.call(cfg)
			return len(w.Requests("")) - before, time.Since(began), err
		}

		plain, err := config.LoadDefaultConfig(t.Context(), w.options()...)
		require.NoError(t, err)
		requests, took, err := measure(plain)
		t.Logf("the SDK:   %2d requests in %v", requests, took.Round(time.Second))
		require.ErrorContains(t, err, "ExpiredToken")
		if sdkActsOnExpiry {
			assert.Equal(t, 25, requests)
		}

		ours, err := aws.LoadConfig(t.Context(), w.options()...)
		require.NoError(t, err)
		patient, _ := w.start(tokensource.WithGrace(time.Hour))
		for _, cfg := range []awssdk.Config{ours, patient} {
			requests, took, err = measure(cfg)
			t.Logf("credfresh: %2d request  in %v", requests, took)
			assert.Contains(t, requireExpired(t, err).Hint, w.credentials)
			assert.Equal(t, 1, requests)
			assert.Zero(t, took)
		}
	})
}

func TestRetryerThatRetriesEverythingStopsAtTheKeysAndNothingElse(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		keys := w.Issue(time.Hour)
		w.save(keys)
		stubborn := func() awssdk.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.Retryables = []retry.IsErrorRetryable{retry.IsErrorRetryableFunc(func(error) awssdk.Ternary { return awssdk.TrueTernary })}
			})
		}
		cfg, _ := w.start()
		cfg.Retryer = stubborn
		denied := fakeaws.Fault{Status: 403, Code: "AccessDenied"}
		w.Fail("GetCallerIdentity", denied, denied, denied, denied)
		require.NoError(t, w.call(cfg))

		w.Expire()
		began := time.Now()
		require.ErrorIs(t, w.call(cfg), tokensource.ErrExpiredToken)
		assert.Len(t, w.Requests(""), 6)

		w.export(keys)
		w.setenv("AWS_CREDENTIAL_EXPIRATION", stamp(began.Add(-time.Minute)))
		cfg, _ = w.start()
		cfg.Retryer = stubborn
		require.ErrorIs(t, w.call(cfg), tokensource.ErrExpiredToken)
		assert.Zero(t, time.Since(began))
	})
}

func TestAnyAnswerButARefusalEarnsTheGraceInWhichTheFileIsRenewed(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.save(w.Issue(time.Hour))
		cfg, _ := w.start(tokensource.WithGrace(10 * time.Minute))
		w.Fail("AssumeRole", fakeaws.Fault{Status: 404, Code: "NotFound"})
		_, err := sts.NewFromConfig(cfg).AssumeRole(t.Context(), &sts.AssumeRoleInput{RoleArn: awssdk.String(deployRole), RoleSessionName: awssdk.String("s")})
		require.ErrorContains(t, err, "NotFound")
		w.Expire()

		began := time.Now()
		time.AfterFunc(3*time.Minute+time.Second, func() { w.save(w.Issue(time.Hour)) })
		require.NoError(t, w.call(cfg))
		assert.InDelta(t, 183, time.Since(began).Seconds(), 3)
		assert.Contains(t, w.warnings(), w.credentials)
		assert.Len(t, w.Requests("GetCallerIdentity"), 2)
	})
}

func TestRequestsWithOtherKeysOrNoneAreLeftAlone(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		cfg, renewer := w.start() // which has no keys to give
		cfg.RetryMaxAttempts = 1
		_, err := sts.NewFromConfig(cfg).AssumeRoleWithWebIdentity(t.Context(), &sts.AssumeRoleWithWebIdentityInput{
			RoleArn: awssdk.String(deployRole), RoleSessionName: awssdk.String("s"), WebIdentityToken: awssdk.String("token"),
		})
		require.NoError(t, err)

		cfg.Credentials = fixed(w.Issue(-time.Minute))
		err = w.call(cfg)
		require.ErrorContains(t, err, "ExpiredToken")
		assert.False(t, tokensource.IsFatal(err))
		assert.NoError(t, renewer.Status().LastError, "it was never asked")
	})
}

func TestServiceErrorThatEchoesTheKeysIsMasked(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.save(awssdk.Credentials{AccessKeyID: "ASIAEXAMPLE", SecretAccessKey: marker, SessionToken: "a-plain-session-secret"})
		w.Fail("GetCallerIdentity", fakeaws.Fault{Status: 400, Code: "ExpiredToken", Message: "a-plain-session-secret has expired"})
		cfg, _ := w.start()
		_, err := sts.NewFromConfig(cfg).GetCallerIdentity(t.Context(), nil)
		require.ErrorIs(t, err, tokensource.ErrExpiredToken)
		assert.NotContains(t, everyForm(err)+w.warnings(), "a-plain-session-secret")
		assert.NotContains(t, everyForm(err)+w.warnings(), marker)
	})
}
