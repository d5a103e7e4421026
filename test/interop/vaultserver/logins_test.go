package vaultserver_test

import (
	"context"
	"log"
	"os"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop/vaultserver"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/vault"
)

type userpass struct{ name, password string }

func (u userpass) Login(ctx context.Context, client *api.Client) (*api.Secret, error) {
	return client.Logical().WriteWithContext(ctx, "auth/userpass/login/"+u.name, map[string]any{"password": u.password})
}

func TestAStalePasswordLocksNobodyOut(t *testing.T) {
	t.Parallel()
	server := vaultserver.Start(t, ttl, maxTTL)
	server.Write("sys/auth/userpass", `{"type":"userpass"}`)
	for _, name := range []string{"guarded", "unguarded"} {
		server.Write("auth/userpass/users/"+name, `{"password":"right","token_policies":"app"}`)
	}
	for range 5 {
		_, _ = userpass{"unguarded", "stale"}.Login(t.Context(), server.Client())
	}
	_, err := userpass{"unguarded", "right"}.Login(t.Context(), server.Client())
	require.ErrorContains(t, err, "permission denied", "the default lock-out is in force")

	// One Credential keeps trying, and the program also makes new ones.
	kept := vault.NewCredential(server.Client(), userpass{"guarded", "stale"}, quiet)
	defer kept.Close()
	for range 30 {
		fresh := vault.NewCredential(server.Client(), userpass{"guarded", "stale"}, quiet)
		for _, cred := range []*vault.Credential{kept, fresh} {
			err := cred.Do(t.Context(), read)
			require.ErrorContains(t, err, "invalid username or password")
			require.True(t, tokensource.IsFatal(err))
		}
		require.NoError(t, fresh.Close())
		time.Sleep(time.Second)
	}

	mended := vault.NewCredential(server.Client(), userpass{"guarded", "right"}, quiet)
	defer mended.Close()
	assert.NoError(t, mended.Do(t.Context(), read))
}

func TestAGivenTokenIsExtendedAndThenEnds(t *testing.T) {
	t.Parallel()
	server := vaultserver.Start(t, ttl, maxTTL)
	given := func(settings string) *vault.Credential {
		token := server.Write("auth/token/create", settings).Auth.ClientToken
		cred := vault.NewCredential(server.Client(), vault.Token(func(context.Context) (string, error) { return token + "\n", nil }), quiet)
		t.Cleanup(func() { _ = cred.Close() })
		return cred
	}
	for _, settings := range []string{`{"policies":["root"]}`, `{"policies":["app"],"type":"batch"}`, `{"policies":["app"],"no_default_policy":true}`} {
		assert.NoError(t, given(settings).Do(t.Context(), read), settings)
	}

	cred := given(`{"policies":["app"],"ttl":"6s","explicit_max_ttl":"16s"}`)
	_, failures := keepBusy(10*time.Second, 200*time.Millisecond, func() error { return cred.Do(t.Context(), read) })
	require.Empty(t, failures)
	var err error
	require.Eventually(t, func() bool { err = cred.Do(t.Context(), read); return err != nil }, 2*time.Minute, 200*time.Millisecond)
	assert.True(t, tokensource.NeedsLogin(err), err)
}

func TestKVVersion2(t *testing.T) {
	t.Parallel()
	server := vaultserver.Start(t, time.Hour, time.Hour)
	server.Write("secret/data/app", `{"data":{"username":"app"}}`)
	token, err := usersAt(t, server.Client(), server, "secret/data/app").Token(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "app", token.Value.Username)

	_, err = usersAt(t, server.Client(), server, "secret/app").Token(t.Context())
	assert.ErrorContains(t, err, "Invalid path for a versioned K/V")
	_, err = server.Root().Logical().Delete("secret/data/app")
	require.NoError(t, err)
	_, err = usersAt(t, server.Client(), server, "secret/data/app").Token(t.Context())
	assert.ErrorContains(t, err, "there is no secret there")
}

func Example_tokenAndKV() {
	client, err := api.NewClient(nil)
	if err != nil {
		log.Panic(err)
	}
	cred := vault.NewCredential(client, vault.Token(func(context.Context) (string, error) {
		token, err := os.ReadFile("/run/vault/token")
		return string(token), err
	}))
	defer cred.Close()

	type settings struct {
		APIKey string `json:"api_key"`
	}
	secrets := tokensource.New(vault.Secret[settings](cred, "secret/data/billing"))
	defer secrets.Close()

	ctx := context.Background()
	err = cred.Do(ctx, func(ctx context.Context, client *api.Client) error {
		_, err := client.KVv2("secret").Put(ctx, "billing/last-run", map[string]any{"at": time.Now()})
		return err
	})
	log.Print(err)
}
