package vaultserver_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/test/interop/postgresserver"
	"github.com/credfresh/credfresh/test/interop/vaultserver"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/sqlauth"
	"github.com/credfresh/credfresh/tokensource/vault"
)

const (
	ttl    = 6 * time.Second
	maxTTL = 13 * time.Second
	length = 20 * time.Second
)

var quiet = tokensource.WithLogger(slog.New(slog.DiscardHandler))

func read(ctx context.Context, client *api.Client) error {
	_, err := client.Logical().ReadWithContext(ctx, "kv/app")
	return err
}

func TestTokenOutlivesItsMaximumAndARevocation(t *testing.T) {
	t.Parallel()
	server := vaultserver.Start(t, ttl, maxTTL)
	cred := vault.NewCredential(server.Client(), server.AppRole, quiet)
	defer cred.Close()
	request := func(ctx context.Context) error { return cred.Do(ctx, read) }
	require.Empty(t, interop.Work(t, length, server.RevokeTokens, request))

	logins := server.AppRole.Logins.Load()
	assert.GreaterOrEqual(t, logins, int32(2))
	err := cred.Do(t.Context(), func(ctx context.Context, client *api.Client) error {
		_, err := client.Logical().ReadWithContext(ctx, "kv/other")
		return err
	})
	assert.IsType(t, &api.ResponseError{}, err, "a policy's 403 comes back as it is")

	server.EndLogin()
	interop.AwaitEndedLogin(t, server.RevokeTokens, request, "invalid role or secret ID")
}

// The loop that Vault's documentation gives: log in, and again when the watcher ends.
func TestLifetimeWatcherForComparison(t *testing.T) {
	t.Parallel()
	server := vaultserver.Start(t, ttl, maxTTL)
	client := server.Client()
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()

	login, err := client.Auth().Login(ctx, server.AppRole)
	require.NoError(t, err)
	watching.Go(func() {
		for err := error(nil); err == nil; login, err = client.Auth().Login(ctx, server.AppRole) {
			watcher, err := client.NewLifetimeWatcher(&api.LifetimeWatcherInput{Secret: login})
			if !assert.NoError(t, err) {
				return
			}
			stop := context.AfterFunc(ctx, watcher.Stop)
			watcher.Start()
			stop()
		}
	})
	for _, err := range interop.Work(t, length, server.RevokeTokens, func(ctx context.Context) error { return read(ctx, client) }) {
		require.ErrorContains(t, err, "permission denied")
	}
	assert.GreaterOrEqual(t, server.AppRole.Logins.Load(), int32(2), "the watcher is to work, but for the revocation")
}

func TestSealIsAnOutageThatIsRiddenOut(t *testing.T) {
	t.Parallel()
	server := vaultserver.Start(t, ttl, maxTTL)
	cred := vault.NewCredential(server.Client(), server.AppRole, quiet, tokensource.WithRetryBudget(2*time.Minute))
	defer cred.Close()
	require.NoError(t, cred.Do(t.Context(), read))

	server.Seal()
	require.Eventually(t, func() bool {
		status := cred.Renewer().Status()
		return status.LastError != nil && time.Now().After(status.Expiry)
	}, time.Minute, 50*time.Millisecond)
	assert.True(t, tokensource.IsOutage(cred.Renewer().Status().LastError))
	assert.ErrorContains(t, cred.Renewer().Status().LastError, "Vault is sealed")

	result := make(chan error)
	go func() { result <- cred.Do(t.Context(), read) }()
	server.Unseal()
	assert.NoError(t, <-result)
}

func TestDatabaseUsersDieWithTheirTokenAndAreReplacedInTime(t *testing.T) {
	t.Parallel()
	server, postgres := vaultserver.Start(t, ttl, maxTTL), postgresserver.Start(t)
	server.ManageUsersOf(postgres.URL(postgresserver.Admin), 10*maxTTL)
	cred := vault.NewCredential(server.Client(), server.AppRole, quiet)
	defer cred.Close()
	config, err := pgx.ParseConfig(postgres.URL(""))
	require.NoError(t, err)

	var names sync.Map
	var created atomic.Int32
	users := tokensource.New(vault.Secret[user](cred, "database/creds/app"), quiet)
	defer users.Close()
	db := sql.OpenDB(sqlauth.Connector(users, func(u user) (driver.Connector, error) {
		if _, known := names.LoadOrStore(u.Username, true); !known {
			created.Add(1)
		}
		config := config.Copy()
		config.User, config.Password = u.Username, u.Password
		return stdlib.GetConnector(*config), nil
	}))
	defer db.Close()
	db.SetMaxIdleConns(0)
	query := func(ctx context.Context) error { return db.QueryRowContext(ctx, "SELECT 1").Scan(new(int)) }

	require.Empty(t, interop.Work(t, length, server.RevokeTokens, query))
	assert.GreaterOrEqual(t, created.Load(), int32(2))
	assert.LessOrEqual(t, created.Load(), 2*server.AppRole.Logins.Load(), "about one user for each login")

	server.EndLogin()
	interop.AwaitEndedLogin(t, server.RevokeTokens, query, "invalid role or secret ID")
}
