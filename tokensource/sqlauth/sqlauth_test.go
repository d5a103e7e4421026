package sqlauth_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/sqlauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// open returns a DB that makes a new connection for each operation.
func open(t *testing.T, r *tokensource.Renewer[string], connector func(string) (driver.Connector, error), opts ...sqlauth.Option) *sql.DB {
	db := sql.OpenDB(sqlauth.Connector(r, connector, opts...))
	db.SetMaxIdleConns(0)
	t.Cleanup(func() { assert.NoError(t, errors.Join(db.Close(), r.Close())) })
	return db
}

func TestConnectorConforms(t *testing.T) {
	tokentest.RunConformance(t, tokentest.Adapter{
		Connect: func(_ *testing.T, issuer *tokentest.Issuer, api *tokentest.API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
			r, server := tokensource.New(issuer, opts...), &database{api: api, refusal: stateError("28P01")}
			db := sql.OpenDB(sqlauth.Connector(r, server.connector))
			db.SetMaxIdleConns(0)
			return db.PingContext, func() error { return errors.Join(db.Close(), r.Close()) }
		},
	})
}

func TestOnlyAFailedLoginEarnsANewToken(t *testing.T) {
	oracle := errors.New("ORA-01017: invalid username/password; logon denied")
	for name, c := range map[string]struct {
		err      error
		opts     []sqlauth.Option
		replaced bool
	}{
		"password":             {err: stateError("28P01"), replaced: true},
		"PAM":                  {err: fmt.Errorf("failed to connect: %w", stateError("28000")), replaced: true},
		"the second host":      {err: errors.Join(stateError("57P03"), errors.New("FATAL: PAM authentication failed (SQLSTATE 28000)")), replaced: true},
		"MySQL":                {err: errors.New("Error 1045 (28000): Access denied for user 'app'@'localhost'"), replaced: true},
		"an old MySQL driver":  {err: errors.New("Error 1045: Access denied for user 'app'@'localhost'"), replaced: true},
		"MariaDB, no user":     {err: errors.New("Error 1698 (28000): Access denied for user 'app'@'localhost'"), replaced: true},
		"Azure SQL":            {err: errors.New("mssql: login error: Login failed for user '<token-identified principal>'. (18456)"), replaced: true},
		"Oracle":               {err: oracle, replaced: true},
		"unheard of":           {err: errors.New("the pooler does not know you"), replaced: true},
		"a full server":        {err: errors.New("Error 1040: Too many connections")},
		"a server that starts": {err: stateError("57P03")},
		"no such database":     {err: stateError("3D000")},
		"a port like a code":   {err: errors.New("dial tcp 127.0.0.1:28000: connect: connection refused")},
		"a rule that marks":    {err: stateError("3D000"), opts: []sqlauth.Option{sqlauth.WithRefusal(tokensource.MaybeRefused)}, replaced: true},
		"a rule that says nil": {err: stateError("28P01"), opts: []sqlauth.Option{sqlauth.WithRefusal(func(error) error { return nil })}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				issuer := tokentest.NewIssuer(tokentest.Script{})
				server := newDatabase(issuer)
				server.refusal = c.err
				db := open(t, tokensource.New(issuer), server.connector, c.opts...)
				require.NoError(t, db.PingContext(t.Context()))
				issuer.Revoke()
				if err := db.PingContext(t.Context()); c.replaced {
					assert.NoError(t, err)
				} else {
					assert.Equal(t, c.err, err)
					assert.Len(t, issuer.Fetches(), 1)
				}
			})
		})
	}
}

func TestAUserWhoIsNotAllowedGetsTheDriversErrorAfterOneReplacement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, server := tokentest.NewIssuer(tokentest.Script{}), newDatabase(tokentest.NewIssuer(tokentest.Script{}))
		assert.Equal(t, server.refusal, open(t, tokensource.New(issuer), server.connector).PingContext(t.Context()))
		assert.Len(t, issuer.Fetches(), 2)
	})
}

func TestTheTokenStaysFreshFromTheFirstConnectionUntilTheDBIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{Latency: time.Second})
		r := tokensource.New(issuer)
		db := open(t, r, newDatabase(issuer).connector)
		time.Sleep(time.Hour)
		assert.Empty(t, issuer.Fetches())

		require.NoError(t, db.PingContext(t.Context()))
		time.Sleep(10 * time.Hour)
		start := time.Now()
		require.NoError(t, db.PingContext(t.Context()))
		assert.Zero(t, time.Since(start), "an idle pool waited for a token")

		require.NoError(t, db.Close())
		fetches := len(issuer.Fetches())
		time.Sleep(10 * time.Hour)
		assert.LessOrEqual(t, len(issuer.Fetches()), fetches+1, "only the last use earns a renewal")
		_, err := r.Token(t.Context())
		assert.NoError(t, err)
	})
}

func TestAQuotedDSNDoesNotShowTheToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var token string
		db := open(t, tokensource.New(tokentest.NewIssuer(tokentest.Script{})), func(password string) (driver.Connector, error) {
			token = password
			_, err := url.Parse("postgres://app:" + password + "@db:port")
			return nil, err
		})
		err := db.PingContext(t.Context())
		require.ErrorContains(t, err, "invalid port")
		assert.NotContains(t, err.Error(), token)

		_, err = db.Driver().Open("")
		assert.ErrorContains(t, err, "cannot find the driver")
	})
}

func TestTheDriverAndItsConnectionsAreNotWrapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{})
		server := newDatabase(issuer)
		db := open(t, tokensource.New(issuer), server.connector)
		assert.Same(t, server, db.Driver())
		assert.Empty(t, issuer.Fetches())

		pooled, err := db.Conn(t.Context())
		require.NoError(t, err)
		defer pooled.Close()
		require.NoError(t, pooled.Raw(func(raw any) error {
			assert.Equal(t, conn{}, raw)
			return nil
		}))
	})
}

func TestCloseEndsTheWaitForAToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := tokentest.NewIssuer(tokentest.Script{Latency: time.Hour})
		db, began := open(t, tokensource.New(issuer), newDatabase(issuer).connector), time.Now()
		time.AfterFunc(time.Second, func() { _ = db.Close() })
		assert.ErrorContains(t, db.PingContext(t.Context()), "the database is closed")
		assert.Equal(t, time.Second, time.Since(began))
	})
}
