package databases_test

import (
	"context"
	"database/sql/driver"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop/postgresserver"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/pgxauth"
	"github.com/credfresh/credfresh/tokensource/sqlauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// startPostgres starts a server with a user for each side of a comparison, who
// logs in with the tokens of the Issuer's tenant of that name.
func startPostgres(t *testing.T) (*postgresserver.Server, *tokentest.Issuer) {
	issuer := newIssuer()
	server := postgresserver.StartWithCheck(t, func(user, password string) bool { return accepts(issuer.Tenant(user), password) })
	server.Exec("CREATE USER adapter; CREATE USER hook")
	return server, issuer
}

func TestPostgreSQLThroughDatabaseSQL(t *testing.T) {
	t.Parallel()
	server, issuers := startPostgres(t)
	compare(t, func(t *testing.T) job {
		issuer := issuers.Tenant("adapter")
		connector := sqlauth.Connector(newRenewer(t, issuer), pgxConnector(parse(t, server.URL("adapter"))))
		return job{issuer, issuer.Revoke, sqlQuery(t, connector)}
	}, func(t *testing.T) job {
		issuer := issuers.Tenant("hook")
		connector := stdlib.GetConnector(*parse(t, server.URL("hook")).ConnConfig, stdlib.OptionBeforeConnect(setPassword(newRenewer(t, issuer))))
		return job{issuer, issuer.Revoke, sqlQuery(t, connector)}
	})
}

func TestPostgreSQLThroughPgxpool(t *testing.T) {
	t.Parallel()
	server, issuers := startPostgres(t)
	compare(t, func(t *testing.T) job {
		issuer := issuers.Tenant("adapter")
		pool := newPool(t, withoutReuse(parse(t, server.URL("adapter"))), newRenewer(t, issuer))
		return job{issuer, issuer.Revoke, func(ctx context.Context) error { return pool.QueryRow(ctx, "SELECT 1").Scan(new(int)) }}
	}, func(t *testing.T) job {
		issuer, cfg := issuers.Tenant("hook"), withoutReuse(parse(t, server.URL("hook")))
		cfg.BeforeConnect = setPassword(newRenewer(t, issuer))
		pool, err := pgxpool.NewWithConfig(t.Context(), cfg)
		require.NoError(t, err)
		t.Cleanup(pool.Close)
		return job{issuer, issuer.Revoke, func(ctx context.Context) error { return pool.QueryRow(ctx, "SELECT 1").Scan(new(int)) }}
	})
}

func parse(t *testing.T, url string) *pgxpool.Config {
	cfg, err := pgxpool.ParseConfig(url)
	require.NoError(t, err)
	return cfg
}

func withoutReuse(cfg *pgxpool.Config) *pgxpool.Config {
	cfg.MaxConns, cfg.AfterRelease = 8, func(*pgx.Conn) bool { return false }
	return cfg
}

func newPool(t *testing.T, cfg *pgxpool.Config, r *tokensource.Renewer[string]) *pgxauth.Pool {
	pool, err := pgxauth.NewPool(t.Context(), cfg, r, pgxauth.Password)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func pgxConnector(cfg *pgxpool.Config) func(string) (driver.Connector, error) {
	return func(token string) (driver.Connector, error) {
		login := *cfg.ConnConfig
		login.Password = token
		return stdlib.GetConnector(login), nil
	}
}

// setPassword is the usual hook. It has a Renewer too, so that only the replay differs.
func setPassword(r *tokensource.Renewer[string]) func(context.Context, *pgx.ConnConfig) error {
	return func(ctx context.Context, cfg *pgx.ConnConfig) error {
		token, err := r.Token(ctx)
		cfg.Password = token.Value
		return err
	}
}
