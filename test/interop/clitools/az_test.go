// Package clitools_test checks package cli against the real az and gcloud.
package clitools_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli"
	"github.com/credfresh/credfresh/internal/fakecloud"
	"github.com/credfresh/credfresh/test/interop/azlogin"
	"github.com/credfresh/credfresh/tokensource"
)

func TestAzFailuresAreToldApart(t *testing.T) {
	cloud := fakecloud.New(fakecloud.Options{})
	session := azlogin.User(t, cloud)
	session.Setenv(t)
	refuse := func(code string, aadsts int) func() {
		return func() {
			cloud.Issuer.Fail(fakecloud.Failure{Status: http.StatusBadRequest, Error: code, AADSTS: aadsts, Description: "Refused."})
		}
	}

	// Each case has a scope of its own, since az caches tokens and refusals.
	for _, c := range []struct {
		name, subscription string
		arrange            func()
		expired, fatal     bool
		says               string
	}{
		{name: "outage", arrange: func() { cloud.Issuer.Outage(time.Hour) }, says: "503"},
		{name: "scope", arrange: refuse("invalid_scope", 70011), fatal: true, says: "AADSTS70011"},
		{name: "subscription", subscription: "nothing", arrange: func() {}, fatal: true, says: "nothing"},
		{name: "lapsed", arrange: cloud.Issuer.EndLogin, expired: true, fatal: true, says: "AADSTS700082"},
		{name: "unreachable", arrange: session.Server.Close, says: "Connection refused"},
		{name: "logged-out", arrange: func() { session.Run(t, "account", "clear") }, expired: true, fatal: true, says: `run "az login"`},
	} {
		cloud.Issuer.Restore()
		c.arrange()
		_, err := cli.Azure(cli.AzureOptions{Scope: "api://" + c.name, Subscription: c.subscription}).Token(t.Context())
		t.Logf("%s: %v", c.name, err)
		assert.ErrorContains(t, err, c.says, c.name)
		assertClass(t, err, c.expired, c.fatal)
	}
}

func TestAzStaysOnItsAccountAfterAccountSet(t *testing.T) {
	cloud := fakecloud.New(fakecloud.Options{})
	session := azlogin.User(t, cloud, "TZ=Australia/Lord_Howe")
	session.Setenv(t)
	var account cli.AzureAccount
	source := account.Source(cli.AzureOptions{})
	first, err := source.Token(t.Context())
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now().Add(time.Hour), first.Expiry, 5*time.Minute)

	addStranger(t, "stranger")
	session.Run(t, "account", "set", "--subscription", "stranger")
	_, err = cli.Azure(cli.AzureOptions{}).Token(t.Context())
	require.ErrorIs(t, err, tokensource.ErrExpiredToken, "the selected user has no login")

	t.Setenv("TZ", "AEST-10") // a zone that Go cannot load
	for _, source := range []tokensource.Source[string]{source, account.Source(cli.AzureOptions{Scope: "api://later"})} {
		token, err := source.Token(t.Context())
		require.NoError(t, err)
		assert.True(t, cloud.Issuer.Valid(token.Value))
		assert.WithinDuration(t, time.Now().Add(time.Hour), token.Expiry, 5*time.Minute)
	}
}

// addStranger adds another user's subscription to az's profile.
func addStranger(t *testing.T, id string) {
	t.Helper()
	path := filepath.Join(os.Getenv("AZURE_CONFIG_DIR"), "azureProfile.json")
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	var profile struct {
		Subscriptions []map[string]json.RawMessage `json:"subscriptions"`
	}
	require.NoError(t, json.Unmarshal([]byte(strings.TrimPrefix(string(content), "\ufeff")), &profile))

	other := maps.Clone(profile.Subscriptions[0])
	other["id"], other["name"], other["isDefault"] = []byte(`"`+id+`"`), []byte(`"Other"`), []byte("false")
	other["user"] = []byte(`{"name":"other@example.test","type":"user"}`)
	profile.Subscriptions = append(profile.Subscriptions, other)
	content, err = json.Marshal(profile)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, content, 0o600))
}
