package pgxauth_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/pgxauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

const local = "host=127.0.0.1 sslmode=disable"

func open(t *testing.T, cfg *pgxpool.Config, r *tokensource.Renewer[string], opts ...pgxauth.Option) *pgxauth.Pool {
	pool, err := pgxauth.NewPool(t.Context(), cfg, r, pgxauth.Password, opts...)
	require.NoError(t, err)
	t.Cleanup(func() {
		pool.Close()
		assert.NoError(t, r.Close())
	})
	return pool
}

func TestPoolConforms(t *testing.T) {
	tokentest.RunConformance(t, tokentest.Adapter{
		Connect: func(t *testing.T, issuer *tokentest.Issuer, api *tokentest.API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
			r, cfg := tokensource.New(issuer, opts...), (&server{api: api, sqlState: "28000"}).config(local)
			cfg.AfterRelease = func(*pgx.Conn) bool { return false }
			pool := open(t, cfg, r)
			return pool.Ping, func() error { pool.Close(); return r.Close() }
		},
	})
}

func TestTheTokenTravelsWithoutTLSOnlyLocallyOrByOption(t *testing.T) {
	for dsn, want := range map[string]struct {
		sent     bool
		askedTLS int32
	}{
		"host=127.0.0.1 sslmode=prefer":             {true, 1},
		"host=::1 sslmode=disable":                  {true, 0},
		"host=LocalHost sslmode=disable":            {true, 0},
		"host=/run/postgresql sslmode=prefer":       {true, 0},
		"host=db.example,localhost sslmode=disable": {true, 0},
		"host=db.example sslmode=prefer":            {false, 1},
		"host=db.example sslmode=allow":             {false, 1},
		"host=db.example sslmode=disable":           {false, 0},
		"host=localhost.db.example sslmode=disable": {false, 0},
		"host=a.example,b.example sslmode=prefer":   {false, 2},
	} {
		t.Run(dsn, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				issuer := tokentest.NewIssuer(tokentest.Script{})
				s, r := newServer(issuer), tokensource.New(issuer)
				cfg := s.config(dsn)
				err := open(t, cfg, r).Ping(t.Context())
				assert.Equal(t, want.sent, err == nil, err)
				assert.Equal(t, want.sent, s.api.Requests() > 0)
				assert.Equal(t, want.askedTLS, s.askedTLS.Load())
				assert.Equal(t, !want.sent && want.askedTLS == 0, tokensource.IsFatal(err), err)

				assert.NoError(t, open(t, cfg, r, pgxauth.WithPlaintext()).Ping(t.Context()))
			})
		})
	}
}

func TestOnlyAFailedLoginEarnsANewToken(t *testing.T) {
	for name, c := range map[string]struct {
		sqlState string
		opts     []pgxauth.Option
		replaced bool
	}{
		"PAM":                  {"28000", nil, true},
		"password":             {"28P01", nil, true},
		"too many connections": {"53300", nil, false},
		"a pooler's word":      {"08P01", nil, true},
		"a rule that marks":    {"53300", []pgxauth.Option{pgxauth.WithRefusal(tokensource.MaybeRefused)}, true},
		"a rule that says nil": {"28000", []pgxauth.Option{pgxauth.WithRefusal(func(error) error { return nil })}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				issuer := tokentest.NewIssuer(tokentest.Script{})
				s := newServer(issuer)
				s.sqlState = c.sqlState
				pool := open(t, s.config(local), tokensource.New(issuer), c.opts...)
				require.NoError(t, pool.Ping(t.Context()))
				issuer.Revoke()
				pool.Reset()
				if err := pool.Ping(t.Context()); c.replaced {
					assert.NoError(t, err)
				} else {
					assert.ErrorContains(t, err, c.sqlState)
					assert.Len(t, issuer.Fetches(), 1)
				}
				assert.Equal(t, 1, s.api.Refusals())
			})
		})
	}
}

func TestAUserWhoIsNotAllowedGetsTheErrorOfPgxAfterOneReplacement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, s := tokentest.NewIssuer(tokentest.Script{}), newServer(tokentest.NewIssuer(tokentest.Script{}))
		err := open(t, s.config(local), tokensource.New(issuer)).Ping(t.Context())
		assert.IsType(t, &pgconn.ConnectError{}, err)
		assert.Len(t, issuer.Fetches(), 2)
		assert.Equal(t, 2, s.api.Requests())
	})
}

func TestARefusalOfATokenThatHasBeenReplacedCausesNoFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{})
		r := tokensource.New(issuer)
		old, err := r.Token(t.Context())
		require.NoError(t, err)
		issuer.Revoke()

		cfg := newServer(issuer).config(local)
		cfg.ConnConfig.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
			_, err := r.Replace(ctx, old) // as another caller would, while this one connects
			return []string{host}, err
		}
		require.NoError(t, open(t, cfg, r).Ping(t.Context()))
		assert.Len(t, issuer.Fetches(), 2)
	})
}

func TestTheUsersHooksStillRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, errHook := tokentest.NewIssuer(tokentest.Script{}), errors.New("the hook ran")
		cfg := newServer(issuer).config(local)
		cfg.BeforeConnect = func(_ context.Context, cfg *pgx.ConnConfig) error {
			cfg.Password = "stale"
			cfg.AfterConnect = func(context.Context, *pgconn.PgConn) error { return errHook }
			return nil
		}
		assert.ErrorIs(t, open(t, cfg, tokensource.New(issuer)).Ping(t.Context()), errHook)
	})
}

func TestTheTokenStaysFreshUntilThePoolIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{Latency: time.Second})
		r := tokensource.New(issuer)
		pool := open(t, newServer(issuer).config(local), r)
		require.NoError(t, pool.Ping(t.Context()))
		time.Sleep(10 * time.Hour)
		require.Zero(t, pool.Stat().TotalConns())
		start := time.Now()
		require.NoError(t, pool.Ping(t.Context()))
		assert.Zero(t, time.Since(start), "an idle pool waited for a token")

		pool.Close()
		fetches := len(issuer.Fetches())
		time.Sleep(10 * time.Hour)
		assert.LessOrEqual(t, len(issuer.Fetches()), fetches+1, "only the last use earns a renewal")
		_, err := r.Token(t.Context())
		assert.NoError(t, err)
	})
}

func TestCloseDoesNotWaitForABackgroundConnectionsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{Latency: time.Hour})
		pool := open(t, newServer(issuer).config(local+" pool_min_conns=1"), tokensource.New(issuer))
		synctest.Wait()
		require.Len(t, issuer.Fetches(), 1)
		start := time.Now()
		pool.Close()
		assert.Zero(t, time.Since(start))
	})
}

func TestADeadlineInAnOutageNamesTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{Err: errors.New("the issuer is down")})
		pool := open(t, newServer(issuer).config(local), tokensource.New(issuer))
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		err := pool.Ping(ctx)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "the issuer is down")
	})
}

func TestAConnectionLastsAsLongAsItsLeaseAndNoLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{MaxLease: 3 * time.Hour})
		cfg, prepared := newServer(issuer).config(local+" pool_max_conns=1 pool_max_conn_lifetime=24h"), 0
		cfg.PrepareConn = func(context.Context, *pgx.Conn) (bool, error) { prepared++; return true, nil }
		pool := open(t, cfg, tokensource.New(issuer))
		insert := func() error { _, err := pool.Exec(t.Context(), "INSERT"); return err }
		for range 9 * 60 {
			require.NoError(t, insert())
			time.Sleep(time.Minute)
		}
		assert.InDelta(t, 4, pool.Stat().NewConnsCount(), 1, "an extension keeps the connection")
		assert.Equal(t, 9*60, prepared)

		issuer.Revoke()
		assert.ErrorContains(t, insert(), "42501")
		assert.NoError(t, insert(), "a revoked lease costs a connection one statement")
	})
}
