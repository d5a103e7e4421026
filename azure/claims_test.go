package azure_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/azure"
	"github.com/credfresh/credfresh/tokensource"
)

const challenge = `{"access_token":{"nbf":{"essential":true,"value":"946685400"}}}`

func TestAClaimsChallengeIsAnsweredOnceAndItsTokenKept(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		w.at(10*time.Minute, func() { w.Issuer.Challenge(challenge) })
		require.NoError(w, w.create(cred, cred.Policy()))
		assert.Equal(w, 1, w.ARM.Refusals())
		require.Equal(w, []int{0, 10, 50, 90, 130, 170}, w.fetchMinutes())
		assert.Contains(w, w.Issuer.Requests()[1].Claims, "946685400")
		assert.NotContains(w, w.Issuer.Requests()[2].Claims, "946685400")
	})
}

func TestATokenFromAChallengeIsReplacedLikeAnyOther(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		w.at(10*time.Minute, func() { w.Issuer.Challenge(challenge) })
		w.at(20*time.Minute, w.Issuer.Revoke)
		require.NoError(w, w.create(cred, cred.Policy()))
		assert.Equal(w, 2, w.ARM.Refusals())
	})
}

// Twenty is past the limit of replacements in a minute.
func TestClaimsAreNeverAnsweredFromTheCache(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		client := w.client(cred, cred.Policy())
		for i := range 20 {
			w.Issuer.Challenge(challenge)
			_, err := client.CheckExistenceByID(w.Context(), "/subscriptions/s/resourceGroups/g", "2023-08-01", nil)
			require.NoError(w, err)
			require.Len(w, w.Issuer.Requests(), i+1)
		}
	})
}

func TestClaimsThatTheLoginCannotMeetAreFatal(t *testing.T) {
	eitherLogin(t, func(w *world, cred *azure.Credential) {
		w.at(10*time.Minute, func() {
			w.Issuer.Challenge(challenge)
			w.Issuer.EndLogin()
		})
		assert.ErrorIs(w, w.create(cred, cred.Policy()), tokensource.ErrExpiredToken)
		assert.Less(w, time.Since(w.start), 11*time.Minute)
	})
}
