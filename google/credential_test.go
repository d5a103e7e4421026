package google_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/google"
	"github.com/credfresh/credfresh/internal/fakecloud/fakegoogle"
)

func TestEachKindOutlivesItsTokensAndARevocation(t *testing.T) {
	forEachKind(t, func(w world, file fakegoogle.File, caller string) {
		credential := w.from(file)
		w.worksAs(caller, credential, 3*time.Hour)
		assert.Zero(w.T, w.Refusals())

		w.RevokeTokens()
		w.worksAs(caller, credential, time.Hour)
		assert.Equal(w.T, 1, w.Refusals())
		assert.NotContains(w.T, fmt.Sprintf("%v %+v %#v", credential, credential, credential), fakegoogle.Marker)
	})
}

func TestEachKindRidesOutAQuarterHourOf502s(t *testing.T) {
	forEachKind(t, func(w world, file fakegoogle.File, caller string) {
		credential := w.from(file)
		w.worksAs(caller, credential, 39*time.Minute)
		w.FailWith("/", fakegoogle.Reply{Status: http.StatusBadGateway, Body: "<html>"})
		w.worksAs(caller, credential, 15*time.Minute)
		w.Recover()
		w.worksAs(caller, credential, time.Hour)
	})
}

func TestEachKindCanImpersonateWithNarrowScopes(t *testing.T) {
	forEachKind(t, func(w world, file fakegoogle.File, _ string) {
		grant := w.grant(w.credential(google.Config{CredentialsJSON: file.JSON(), Impersonate: " " + deployer + "\n", Scopes: []string{readOnly}}))
		assert.Equal(w.T, deployer, grant.Principal)
		assert.Equal(w.T, readOnly, grant.Scopes)
		var hosts []string
		for _, req := range w.Requests() {
			hosts = append(hosts, req.Host)
		}
		assert.Contains(w.T, hosts, "iamcredentials.googleapis.com")
	})
}

func TestOnlyAServiceAccountHasIDTokens(t *testing.T) {
	forEachKind(t, func(w world, file fakegoogle.File, caller string) {
		config := google.Config{CredentialsJSON: file.JSON(), Audience: "https://app.test"}
		if caller != robot {
			_, err := google.NewCredential(config)
			require.ErrorContains(w.T, err, "has no ID tokens; set Impersonate")
			config.Impersonate = robot
		}
		credential := w.credential(config)
		w.worksAs(robot, credential, 2*time.Hour)
		assert.Equal(w.T, "https://app.test", w.grant(credential).Audience)
		assert.Zero(w.T, w.Refusals())
	})
}

func TestAWrongClockCostsNoRequest(t *testing.T) {
	for _, ahead := range []time.Duration{-50 * time.Minute, 50 * time.Minute} {
		forEachKind(t, func(w world, file fakegoogle.File, caller string) {
			w.Ahead = ahead
			w.worksAs(caller, w.from(file), 3*time.Hour)
			assert.Zero(w.T, w.Refusals())
			assert.LessOrEqual(w.T, len(w.Requests()), 10)
		})
	}
}

func TestScopesDefaultToCloudPlatformAndMayComeAsAList(t *testing.T) {
	inVirtualTime(t, func(w world) {
		assert.Equal(w.T, "https://www.googleapis.com/auth/cloud-platform", w.grant(w.from(w.Key(robot))).Scopes)
		listed := w.credential(google.Config{CredentialsJSON: w.Key(robot).JSON(), Scopes: []string{` "a, b"`, "", "c\r"}})
		assert.Equal(w.T, "a b c", w.grant(listed).Scopes)
	})
}

func TestTheQuotaProjectIsTheConfigsThenTheEnvironmentsThenTheFiles(t *testing.T) {
	for _, c := range []struct{ config, env, impersonate, want string }{
		{"config", "env", "", "config"}, {"", "env", "", "env"}, {"", "", "", "file"}, {"", "", robot, ""}, {"", "env", robot, "env"},
	} {
		t.Setenv("GOOGLE_CLOUD_QUOTA_PROJECT", c.env)
		inVirtualTime(t, func(w world) {
			file := w.User(ann).With("quota_project_id", "file")
			credential := w.credential(google.Config{CredentialsJSON: file.JSON(), QuotaProject: c.config, Impersonate: c.impersonate})
			assert.Equal(w.T, c.want, credential.QuotaProject())
			got, err := w.call(credential)
			require.NoError(w.T, err)
			assert.Equal(w.T, c.want, got.Quota)
		})
	}
}

func TestATokenStaysInItsUniverse(t *testing.T) {
	inVirtualTime(t, func(w world) {
		file := w.workload(time.Hour).With("universe_domain", "sovereign.test")
		credential := w.credential(google.Config{CredentialsJSON: file.JSON(), Impersonate: robot})
		w.worksAs(robot, credential, 0)
		assert.Equal(w.T, "iamcredentials.sovereign.test", w.Requests()[1].Host)

		_, err := credential.Client().Get("https://storage.googleapis.com/storage/v1/b/bucket")
		assert.ErrorContains(w.T, err, "the credential is for the universe sovereign.test")
		assert.Equal(w.T, "permanent", kindOf(err))
	})
}

func TestAContradictoryConfigIsRefused(t *testing.T) {
	for want, config := range map[string]google.Config{
		"CredentialsFile or CredentialsJSON": {CredentialsFile: "a", CredentialsJSON: []byte("{}")},
		"Audience or Scopes":                 {Audience: "a", Scopes: []string{"b"}},
		"one service account":                {Impersonate: robot + "/../" + deployer},
		"CredentialsJSON is empty":           {CredentialsJSON: []byte{}},
	} {
		_, err := google.NewCredential(config)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, "permanent", kindOf(err))
	}
}
