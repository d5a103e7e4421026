package aws_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/aws"
	"github.com/credfresh/credfresh/internal/fakecloud/fakeaws"
	"github.com/credfresh/credfresh/tokensource"
)

// roleProfile selects a profile that assumes deployRole with keys from the credentials file.
func (w *world) roleProfile(keys awssdk.Credentials, more ...string) {
	w.save(keys)
	w.write(w.configFile, append([]string{"[profile deploy]", "role_arn = " + deployRole, "source_profile = default"}, more...)...)
	w.setenv("AWS_PROFILE", "deploy")
}

func TestTwelveHoursOnARoleProfile(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.roleProfile(w.Issue(0))
		cfg, err := aws.LoadConfig(t.Context(), w.options()...)
		require.NoError(t, err)
		require.NoError(t, w.poll(cfg, 12*time.Hour))

		assumed := w.Requests("AssumeRole")
		t.Logf("%d calls to AssumeRole", len(assumed))
		assert.Contains(t, []int{18, 19}, len(assumed))
		assert.Zero(t, w.refusals())
		assert.Equal(t, 40*time.Minute, assumed[1].Time.Sub(assumed[0].Time))
		assert.Equal(t, assumed[0].Form, assumed[17].Form, "even the session's name stays")
	})
}

func TestRoleDuration(t *testing.T) {
	for _, c := range []struct {
		setting string
		option  time.Duration
		want    string
	}{
		{"", 0, "3600"},
		{"duration_seconds = 900", 0, "900"},
		{"duration_seconds = 7200", 0, "7200"},
		{"", 30 * time.Minute, "1800"},
		{"duration_seconds = 900", 30 * time.Minute, "1800"},
	} {
		virtually(t, func(t *testing.T, w *world) {
			w.roleProfile(w.Issue(0), c.setting)
			cfg, _ := w.startOn(aws.Default(w.options(config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
				if c.option != 0 {
					o.Duration = c.option
				}
			}))...))
			require.NoError(t, w.call(cfg))
			assert.Equal(t, c.want, w.Requests("AssumeRole")[0].Form.Get("DurationSeconds"), "%+v", c)
		})
	}
}

func TestChainOfRolesFollowsItsFileAndEndsWithIt(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.roleProfile(w.Issue(30*time.Minute), "[profile audit]", "role_arn = "+auditRole, "source_profile = deploy")
		w.setenv("AWS_PROFILE", "audit")
		cfg, _ := w.start()
		require.NoError(t, w.poll(cfg, 25*time.Minute))
		w.save(w.Issue(30 * time.Minute))
		require.NoError(t, w.poll(cfg, 70*time.Minute))
		identity, err := aws.CallerIdentity(t.Context(), cfg)
		require.NoError(t, err)
		assert.Contains(t, identity.ARN, "777788889999:assumed-role/audit/")
		assert.Contains(t, w.warnings(), "ExpiredToken")

		assert.Contains(t, requireExpired(t, w.poll(cfg, 10*time.Minute)).Hint, `profile "default" in `+w.credentials)
	})
}

func TestRoleOnKeysExpiredFromTheStartFailsAtOnce(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.roleProfile(w.Issue(-time.Minute))
		began := time.Now()
		cfg, parent := w.start(tokensource.WithGrace(time.Hour))
		require.ErrorIs(t, w.call(cfg), tokensource.ErrExpiredToken)
		cfg, _ = w.startOn(aws.AssumeRole(cfg, parent, auditRole), tokensource.WithGrace(time.Hour))
		assert.Contains(t, requireExpired(t, w.call(cfg)).Hint, w.credentials)
		assert.Len(t, w.Requests(""), 1)
		assert.Zero(t, time.Since(began))
	})
}

func TestFaultsInARolesConfigurationAreNotRetried(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.roleProfile(w.Issue(0))
		base, parent := w.start()
		cfg, _ := w.startOn(aws.AssumeRole(base, parent, auditRole, func(o *stscreds.AssumeRoleOptions) { o.Duration = 2 * time.Hour }))
		requirePermanent(t, w.call(cfg), "role chaining")
		assert.Len(t, w.Requests("AssumeRole"), 2)

		w.Fail("AssumeRole", fakeaws.Fault{Status: 403, Code: "AccessDenied"})
		cfg, _ = w.startOn(aws.AssumeRole(base, parent, auditRole))
		requirePermanent(t, w.call(cfg), "AccessDenied")

		base.Region, base.BaseEndpoint = "", nil // still in memory
		cfg, _ = w.startOn(aws.AssumeRole(base, parent, auditRole))
		requirePermanent(t, w.call(cfg), "set AWS_REGION")
	})
}

func TestThrottledRoleIsRetriedByTheRenewerAlone(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.roleProfile(w.Issue(0))
		w.Fail("AssumeRole", fakeaws.Fault{Status: 400, Code: "Throttling", Header: http.Header{"Retry-After": {"7"}}})
		cfg, _ := w.start()
		require.NoError(t, w.call(cfg))
		assumed := w.Requests("AssumeRole")
		require.Len(t, assumed, 2)
		assert.Equal(t, 7*time.Second, assumed[1].Time.Sub(assumed[0].Time))
	})
}

func TestRoleIsAssumedDespiteASkewedClock(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.roleProfile(w.Issue(0))
		w.SetSkew(20 * time.Minute)
		cfg, renewer := w.start()
		_, err := renewer.Token(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "SignatureDoesNotMatch", w.Requests("AssumeRole")[0].Code)
		if sdkActsOnExpiry { // an older SDK fails its own first call
			require.NoError(t, w.call(cfg))
		}
	})
}

func TestAssumeRoleReplacesItsParentsKeysAndEndsWithThem(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		w.save(w.Issue(time.Hour))
		base, parent := w.start()
		cfg, _ := w.startOn(aws.AssumeRole(base, parent, auditRole))
		require.NoError(t, w.call(cfg))
		w.Expire()
		w.save(w.Issue(time.Hour))
		require.NoError(t, w.poll(cfg, 90*time.Minute))

		expired := requireExpired(t, w.poll(cfg, time.Hour))
		assert.Equal(t, "aws role "+auditRole, expired.Source)
		assert.Contains(t, expired.Hint, w.credentials)
	})
}

func TestThousandAccountsFailNoneAndNeverRenewTogether(t *testing.T) {
	virtually(t, func(t *testing.T, w *world) {
		const accounts = 1000
		w.roleProfile(w.Issue(0))
		base, parent := w.start()
		began := time.Now()
		var pollers sync.WaitGroup
		for i := range accounts {
			account := fmt.Sprintf("%012d", i)
			cfg, _ := w.startOn(aws.AssumeRole(base, parent, "arn:aws:iam::"+account+":role/poll"), tokensource.WithJitter(10*time.Minute))
			pollers.Go(func() {
				for range 3 {
					identity, err := aws.CallerIdentity(t.Context(), cfg)
					assert.NoError(t, err)
					assert.Equal(t, account, identity.AccountID)
					time.Sleep(41 * time.Minute)
				}
			})
		}
		pollers.Wait()

		perSecond, renewals, busiest := map[int64]int{}, 0, 0
		for _, r := range w.Requests("AssumeRole") {
			if r.Time.After(began) {
				renewals++
				perSecond[r.Time.Unix()]++
				busiest = max(busiest, perSecond[r.Time.Unix()])
			}
		}
		t.Logf("%d renewals, at most %d in a second", renewals, busiest)
		assert.GreaterOrEqual(t, renewals, 2*accounts)
		assert.Less(t, busiest, 20)
		assert.Zero(t, w.refusals())
	})
}
