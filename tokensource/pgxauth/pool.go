package pgxauth

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A Pool is a [pgxpool.Pool] whose methods connect again, with a new token,
// when the server has refused one. On an open connection they never wait for
// the Renewer.
//
// Code that needs a *pgxpool.Pool can be given the embedded one. Its connections
// get the current token, but a refusal that it meets causes no replacement.
type Pool struct {
	*pgxpool.Pool
	replay func(ctx context.Context, failure error, retry func() error) error
	cancel context.CancelFunc
}

// Close is [pgxpool.Pool.Close], and stops the renewing that the Pool caused.
func (p *Pool) Close() {
	p.cancel()
	p.Pool.Close()
}

// Acquire is [pgxpool.Pool.Acquire].
func (p *Pool) Acquire(ctx context.Context) (*pgxpool.Conn, error) {
	conn, err := p.Pool.Acquire(ctx)
	if err != nil {
		return replay(ctx, p, conn, err, func() (*pgxpool.Conn, error) { return p.Pool.Acquire(ctx) })
	}
	return conn, nil
}

// BeginTx is [pgxpool.Pool.BeginTx].
func (p *Pool) BeginTx(ctx context.Context, opts pgx.TxOptions) (pgx.Tx, error) {
	tx, err := p.Pool.BeginTx(ctx, opts)
	if err != nil {
		return replay(ctx, p, tx, err, func() (pgx.Tx, error) { return p.Pool.BeginTx(ctx, opts) })
	}
	return tx, nil
}

// Query is [pgxpool.Pool.Query].
func (p *Pool) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	rows, err := p.Pool.Query(ctx, sql, args...)
	if err != nil {
		rows, err = replay(ctx, p, rows, err, func() (pgx.Rows, error) { return p.Pool.Query(ctx, sql, args...) })
	}
	if err != nil {
		return failedRows{rows, err}, err
	}
	return rows, nil
}

// SendBatch is [pgxpool.Pool.SendBatch].
func (p *Pool) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	results, err := p.sendBatch(ctx, batch)
	if err != nil {
		results, err = replay(ctx, p, results, err, func() (pgx.BatchResults, error) { return p.sendBatch(ctx, batch) })
	}
	if err != nil {
		return failedBatch{results, err}
	}
	return results
}

// sendBatch also returns the error of a failed login. The pool must send the
// batch itself, since a batch may begin a transaction that keeps the connection.
func (p *Pool) sendBatch(ctx context.Context, batch *pgx.Batch) (pgx.BatchResults, error) {
	login := &loginProbe{Context: ctx}
	results := p.Pool.SendBatch(login, batch)
	if login.unfinished.Load() {
		return results, results.Close()
	}
	return results, nil
}

// replay returns the outcome of an operation whose first try failed. It is not
// called for the first try, so that a success does not allocate retry.
func replay[V any](ctx context.Context, p *Pool, result V, failure error, retry func() (V, error)) (V, error) {
	err := p.replay(ctx, failure, func() (err error) {
		result, err = retry()
		return err
	})
	return result, err
}

// Begin is [pgxpool.Pool.Begin].
func (p *Pool) Begin(ctx context.Context) (pgx.Tx, error) { return p.BeginTx(ctx, pgx.TxOptions{}) }

// AcquireFunc is [pgxpool.Pool.AcquireFunc].
func (p *Pool) AcquireFunc(ctx context.Context, f func(*pgxpool.Conn) error) error {
	conn, err := p.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	return f(conn)
}

// Ping is [pgxpool.Pool.Ping].
func (p *Pool) Ping(ctx context.Context) error {
	return p.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return conn.Ping(ctx) })
}

// Exec is [pgxpool.Pool.Exec].
func (p *Pool) Exec(ctx context.Context, sql string, args ...any) (tag pgconn.CommandTag, err error) {
	err = p.AcquireFunc(ctx, func(conn *pgxpool.Conn) (err error) {
		tag, err = conn.Exec(ctx, sql, args...)
		return err
	})
	return tag, err
}

// CopyFrom is [pgxpool.Pool.CopyFrom].
func (p *Pool) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, src pgx.CopyFromSource) (n int64, err error) {
	err = p.AcquireFunc(ctx, func(conn *pgxpool.Conn) (err error) {
		n, err = conn.CopyFrom(ctx, table, columns, src)
		return err
	})
	return n, err
}

// QueryRow is [pgxpool.Pool.QueryRow].
func (p *Pool) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	conn, err := p.Acquire(ctx)
	if err != nil {
		return failedRow{err}
	}
	return &pooledRow{conn.QueryRow(ctx, sql, args...), conn}
}
