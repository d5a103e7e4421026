package sqlauth_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/sqlauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// A userConn stops working when its lease ends, as one of a user whom Vault has dropped.
type userConn struct {
	conn
	login login
}

func (c userConn) ExecContext(ctx context.Context, _ string, _ []driver.NamedValue) (driver.Result, error) {
	if _, err := c.login.Connect(ctx); err != nil {
		return nil, stateError("42501")
	}
	return driver.ResultNoRows, nil
}

type userLogin struct{ login }

func (l userLogin) Connect(ctx context.Context) (driver.Conn, error) {
	if _, err := l.login.Connect(ctx); err != nil {
		return nil, err
	}
	return userConn{login: l.login}, nil
}

// openLeased returns a pool with default settings, on leases of three hours at most.
func openLeased(t *testing.T) (db *sql.DB, issuer *tokentest.Issuer, logins *atomic.Int32) {
	issuer, logins = tokentest.NewIssuer(tokentest.Script{MaxLease: 3 * time.Hour}), new(atomic.Int32)
	r, server := tokensource.New(issuer), newDatabase(issuer)
	db = sql.OpenDB(sqlauth.Connector(r, func(password string) (driver.Connector, error) {
		logins.Add(1)
		return userLogin{login{server, password}}, nil
	}))
	t.Cleanup(func() { _, _ = db.Close(), r.Close() })
	return db, issuer, logins
}

func insert(ctx context.Context, db *sql.DB) error {
	_, err := db.ExecContext(ctx, "INSERT")
	return err
}

func TestAConnectionLastsAsLongAsItsLeaseAndNoLonger(t *testing.T) {
	for _, pause := range []time.Duration{time.Minute, 4 * time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			db, _, logins := openLeased(t)
			for began := time.Now(); time.Since(began) < 9*time.Hour; time.Sleep(pause) {
				require.NoError(t, insert(t.Context(), db), time.Since(began))
			}
			assert.InDelta(t, 4, logins.Load(), 1, "an extension keeps the connection")
		})
	}
}

func TestARevokedLeaseCostsAConnectionOneStatement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, issuer, _ := openLeased(t)
		require.NoError(t, insert(t.Context(), db))
		issuer.Revoke()
		assert.Equal(t, stateError("42501"), insert(t.Context(), db))
		assert.NoError(t, insert(t.Context(), db))
	})
}

func TestALeasedConnectionKeepsItsDriversWays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, _, _ := openLeased(t)
		_, err := db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true})
		assert.ErrorContains(t, err, "no read-only transaction")

		pooled, err := db.Conn(t.Context())
		require.NoError(t, err)
		defer pooled.Close()
		require.NoError(t, pooled.Raw(func(raw any) error {
			assert.IsType(t, userConn{}, raw.(interface{ Unwrap() driver.Conn }).Unwrap())
			return nil
		}))
	})
}
