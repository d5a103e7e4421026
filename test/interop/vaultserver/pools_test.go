package vaultserver_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/vault/api"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop/postgresserver"
	"github.com/credfresh/credfresh/test/interop/vaultserver"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/pgxauth"
	"github.com/credfresh/credfresh/tokensource/sqlauth"
	"github.com/credfresh/credfresh/tokensource/vault"
)

type user struct{ Username, Password string }

type execFunc func(ctx context.Context, statement string) error

// pools opens each kind of pool, with default settings.
var pools = map[string]func(*testing.T, string, *tokensource.Renewer[user]) execFunc{
	"sqlauth": func(t *testing.T, url string, users *tokensource.Renewer[user]) execFunc {
		base, err := pgx.ParseConfig(url)
		require.NoError(t, err)
		db := sql.OpenDB(sqlauth.Connector(users, func(u user) (driver.Connector, error) {
			cfg := base.Copy()
			cfg.User, cfg.Password = u.Username, u.Password
			return stdlib.GetConnector(*cfg), nil
		}))
		t.Cleanup(func() { _ = db.Close() })
		return func(ctx context.Context, statement string) error {
			_, err := db.ExecContext(ctx, statement)
			return err
		}
	},
	"pgxauth": func(t *testing.T, url string, users *tokensource.Renewer[user]) execFunc {
		cfg, err := pgxpool.ParseConfig(url)
		require.NoError(t, err)
		pool, err := pgxauth.NewPool(t.Context(), cfg, users, func(cfg *pgx.ConnConfig, u user) { cfg.User, cfg.Password = u.Username, u.Password })
		require.NoError(t, err)
		t.Cleanup(pool.Close)
		return func(ctx context.Context, statement string) error { _, err := pool.Exec(ctx, statement); return err }
	},
}

func usersAt(t *testing.T, client *api.Client, server *vaultserver.Server, path string) *tokensource.Renewer[user] {
	cred := vault.NewCredential(client, server.AppRole, quiet)
	users := tokensource.New(vault.Secret[user](cred, path), quiet)
	t.Cleanup(func() { _, _ = users.Close(), cred.Close() })
	return users
}

// keepBusy runs operation on two goroutines for d, with a pause after each.
func keepBusy(d, pause time.Duration, operation func() error) (count int, failures []error) {
	var mu sync.Mutex
	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() {
			for began := time.Now(); time.Since(began) < d; time.Sleep(pause) {
				err := operation()
				mu.Lock()
				if count++; err != nil {
					failures = append(failures, err)
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return count, failures
}

// A user ends at its own maximum TTL or, after one and a half of those, with its token.
func TestPoolsWithDefaultSettingsLoseNoStatementOverThreeMaximumTTLs(t *testing.T) {
	t.Parallel()
	const ttl, maxTTL = 9 * time.Second, 16 * time.Second
	server, postgres := vaultserver.Start(t, ttl, maxTTL*3/2), postgresserver.Start(t)
	server.ManageUsersOf(postgres.URL(postgresserver.Admin), maxTTL)
	postgres.Exec("CREATE TABLE orders (pool text, who text DEFAULT current_user)")
	admin, err := pgxpool.New(t.Context(), postgres.URL(postgresserver.Admin))
	require.NoError(t, err)
	defer admin.Close()

	var running sync.WaitGroup
	for way, client := range map[string]*api.Client{"directly": server.Client(), "behind the proxy": server.CachingProxy()} {
		for kind, open := range pools {
			name, exec := kind+" "+way, open(t, postgres.URL(""), usersAt(t, client, server, "database/creds/app"))
			running.Go(func() {
				count, failures := keepBusy(3*maxTTL+time.Second, 100*time.Millisecond, func() error {
					return exec(t.Context(), "INSERT INTO orders VALUES ('"+name+"')")
				})
				var rows, users, dropped int
				assert.NoError(t, admin.QueryRow(t.Context(), `SELECT count(*), count(DISTINCT who),
					count(DISTINCT who) FILTER (WHERE who NOT IN (SELECT rolname FROM pg_roles)) FROM orders WHERE pool = $1`, name).Scan(&rows, &users, &dropped))
				t.Logf("%s: %d of %d inserts failed, on %d users of whom Vault dropped %d", name, len(failures), count, users, dropped)
				assert.Empty(t, failures, name)
				assert.Equal(t, count, rows, name)
				assert.GreaterOrEqual(t, dropped, 3, name)
				assert.LessOrEqual(t, users, 12, name)
			})
		}
	}
	running.Wait()
}

func TestPoolsRecoverFromARevokedLeaseALostUserAndARotation(t *testing.T) {
	t.Parallel()
	server, postgres := vaultserver.Start(t, time.Hour, time.Hour), postgresserver.Start(t)
	server.ManageUsersOf(postgres.URL(postgresserver.Admin), time.Hour)
	postgres.Exec("CREATE TABLE orders (n int); CREATE ROLE fixed LOGIN")

	for kind, open := range pools {
		for loss, lose := range map[string]func(user){
			"revoked": func(user) { server.Write("sys/leases/revoke-prefix/database/creds/app", `{"sync":true}`) },
			"dropped": func(u user) { postgres.Exec("DROP ROLE " + pgx.Identifier{u.Username}.Sanitize()) },
		} {
			users := usersAt(t, server.Client(), server, "database/creds/app")
			exec := open(t, postgres.URL(""), users)
			insert := func() error { return exec(t.Context(), "INSERT INTO orders VALUES (1)") }
			require.NoError(t, insert())
			token, err := users.Token(t.Context())
			require.NoError(t, err)
			lose(token.Value)
			require.Error(t, insert(), "%s, %s: the open connection has lost its privileges", kind, loss)
			require.NoError(t, insert(), "%s, %s", kind, loss)
		}
	}

	server.Write("database/config/postgres", `{"allowed_roles":"app,fixed"}`)
	server.Write("database/static-roles/fixed", `{"db_name":"postgres","username":"fixed","rotation_period":"5s"}`)
	fixed := usersAt(t, server.Client(), server, "database/static-creds/fixed")
	first, err := fixed.Token(t.Context())
	require.NoError(t, err)
	assert.Eventually(t, func() bool {
		next, err := fixed.Token(t.Context())
		return err == nil && next.Value != first.Value
	}, time.Minute, 100*time.Millisecond, "the rotated password is read with no refusal")
}
