package pgxauth

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// leaseKey is where a connection that has a lease keeps the test of whether it is current.
const leaseKey = "credfresh.lease"

// retiringLeases returns a PrepareConn that drops a connection whose lease is no
// longer the current one, and passes any other to the hook that cfg has.
func retiringLeases(cfg *pgxpool.Config) func(context.Context, *pgx.Conn) (bool, error) {
	prepare, beforeAcquire := cfg.PrepareConn, cfg.BeforeAcquire //nolint:staticcheck // pgx calls it only if there is no PrepareConn
	return func(ctx context.Context, conn *pgx.Conn) (bool, error) {
		if current, leased := conn.PgConn().CustomData()[leaseKey].(func() bool); leased && !current() {
			return false, nil
		}
		if prepare != nil {
			return prepare(ctx, conn)
		}
		return beforeAcquire == nil || beforeAcquire(ctx, conn), nil
	}
}

// retiringOnDenial retires a connection whose statement fails as it would if its
// lease had been revoked. The next login then shows whether it was.
func retiringOnDenial(next pgconn.PgErrorHandler) pgconn.PgErrorHandler {
	const insufficientPrivilege, undefinedObject = "42501", "42704"
	return func(conn *pgconn.PgConn, err *pgconn.PgError) bool {
		if err.Code == insufficientPrivilege || err.Code == undefinedObject {
			conn.CustomData()[leaseKey] = func() bool { return false }
		}
		return next == nil || next(conn, err)
	}
}
