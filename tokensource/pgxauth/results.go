package pgxauth

import (
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A pooledRow gives its connection back once it has been read.
type pooledRow struct {
	row  pgx.Row
	conn *pgxpool.Conn
}

func (r *pooledRow) Scan(dest ...any) error {
	defer r.conn.Release()
	return r.row.Scan(dest...)
}

// These results carry the Renewer's last word in place of the pool's error. They
// embed the pool's own, since pgx adds methods to its interfaces in minor releases.
type (
	failedRow  struct{ err error }
	failedRows struct {
		pgx.Rows
		err error
	}
	failedBatch struct {
		pgx.BatchResults
		err error
	}
)

func (r failedRow) Scan(...any) error { return r.err }

func (r failedRows) Err() error             { return r.err }
func (r failedRows) Scan(...any) error      { return r.err }
func (r failedRows) Values() ([]any, error) { return nil, r.err }

func (b failedBatch) Close() error                     { return b.err }
func (b failedBatch) Exec() (pgconn.CommandTag, error) { return pgconn.CommandTag{}, b.err }
func (b failedBatch) QueryRow() pgx.Row                { return failedRow{b.err} }

func (b failedBatch) Query() (pgx.Rows, error) {
	rows, _ := b.BatchResults.Query()
	return failedRows{rows, b.err}, b.err
}
