package azure_test

import (
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/tokensource"
)

var everyFortyMinutes = []int{0, 40, 80, 120, 160}

func TestAThreeHourCreateEndsWithNoRefusal(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		require.NoError(w, w.create(cred, cred.Policy()))
		assert.Equal(w, 3*time.Hour, time.Since(w.start))
		assert.Zero(w, w.ARM.Refusals())
		assert.Equal(w, everyFortyMinutes, w.fetchMinutes())
	})
}

func TestAClientsOwnCacheFollowsTheScheduleWithoutThePolicy(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		require.NoError(w, w.create(cred))
		assert.Zero(w, w.ARM.Refusals())
		assert.Equal(w, everyFortyMinutes, w.fetchMinutes())
	})
}

func TestATokenKilledEarlyCostsOneRefusalInAll(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		w.at(10*time.Minute, w.Issuer.Revoke)
		require.NoError(w, w.create(cred, cred.Policy()))
		assert.Equal(w, 1, w.ARM.Refusals())
		assert.Equal(w, []int{0, 10, 50, 90, 130, 170}, w.fetchMinutes())
	})
}

func TestACreateOutlastsASeventeenMinuteOutage(t *testing.T) {
	for _, begins := range []time.Duration{30 * time.Minute, 40*time.Minute - time.Second, 45 * time.Minute, 70 * time.Minute} {
		t.Run(begins.String(), func(t *testing.T) {
			eitherLogin(t, func(w *world, cred *azure.Credential) {
				w.at(begins, func() { w.Issuer.Outage(17 * time.Minute) })
				require.NoError(w, w.create(cred, cred.Policy()))
				assert.Zero(w, w.ARM.Refusals())
				assert.Less(w, len(w.Issuer.Requests()), 50, "retries are paced")
			})
		})
	}
}

// This is the control for the two tests above.
func TestAzidentityAloneSurvivesNeither(t *testing.T) {
	inWorld(t, func(w *world) {
		w.at(10*time.Minute, w.Issuer.Revoke)
		var refusal *azcore.ResponseError
		require.ErrorAs(w, w.create(w.plainSecret()), &refusal)
		assert.Equal(w, "ExpiredAuthenticationToken", refusal.ErrorCode)
	})
	inWorld(t, func(w *world) {
		w.at(45*time.Minute, func() { w.Issuer.Outage(17 * time.Minute) })
		require.Error(w, w.create(w.plainSecret()))
		assert.WithinDuration(w, w.start.Add(time.Hour), time.Now(), 2*time.Minute)
	})
}

func TestALapsedSecretEndsThePollWhenTheTokenExpires(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		w.at(10*time.Minute, w.Issuer.EndLogin)
		var expired *tokensource.ExpiredTokenError
		require.ErrorAs(w, w.create(cred, cred.Policy()), &expired)
		assert.Equal(w, time.Hour, time.Since(w.start))
		assert.WithinDuration(w, w.start.Add(time.Hour), expired.Expiry, 0)
		assert.ErrorContains(w, expired, "AADSTS7000222")
		assert.Equal(w, "create a new client secret for the application", expired.Hint)
		assert.False(w, expired.Outage)
		assert.Zero(w, w.ARM.Refusals())
	})
}

func TestWindDownWarnsWhileTheClientsTokenStillWorks(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		token := w.token(cred, armRequest)
		ctx, cancel := cred.Renewer(armRequest).WindDown(w.Context(), 5*time.Minute)
		defer cancel()
		w.Issuer.EndLogin()
		<-ctx.Done()
		assert.Equal(w, 55*time.Minute, time.Since(w.start))
		assert.True(w, w.Issuer.Valid(token.Token))
	})
}

func TestTheIssuersRefreshHintIsHonouredAndPassedOn(t *testing.T) {
	inWorldWith(t, fakecloud.Options{RefreshIn: 25 * time.Minute, OperationTime: time.Hour}, func(w *world) {
		cred := w.wrappedSecret()
		assert.WithinDuration(w, w.start.Add(25*time.Minute), w.token(cred, armRequest).RefreshOn, 0)
		require.NoError(w, w.create(cred, cred.Policy()))
		assert.Equal(w, []int{0, 25, 50}, w.fetchMinutes())
	})
}
