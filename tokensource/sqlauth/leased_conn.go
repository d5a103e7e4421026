package sqlauth

import (
	"context"
	"database/sql/driver"
	"errors"
	"regexp"
	"time"
)

// A leasedConn is a connection that database/sql drops once its lease is no
// longer the current one. It has every optional method, and where the driver
// lacks one it does what database/sql would.
type leasedConn struct {
	driver.Conn
	current func() bool

	denied      bool            // a statement lacked a privilege
	unusedSince time.Time       // zero once it has been used
	txContext   context.Context // of the last transaction, if the driver cannot vouch for a cancelled one
}

func newLeasedConn(conn driver.Conn, current func() bool) *leasedConn {
	return &leasedConn{Conn: conn, current: current, unusedSince: time.Now()}
}

// Unwrap returns the driver's own connection.
func (c *leasedConn) Unwrap() driver.Conn { return c.Conn }

// IsValid is called when the connection goes back to the pool.
func (c *leasedConn) IsValid() bool {
	if c.denied || c.txContext != nil && c.txContext.Err() != nil {
		return false
	}
	c.unusedSince, c.txContext = time.Time{}, nil
	validator, ok := c.Conn.(driver.Validator)
	return c.current() && (!ok || validator.IsValid())
}

// ResetSession is called when the connection is taken from the pool again.
func (c *leasedConn) ResetSession(ctx context.Context) error {
	if !c.current() {
		return driver.ErrBadConn
	}
	if resetter, ok := c.Conn.(driver.SessionResetter); ok {
		return resetter.ResetSession(ctx)
	}
	return nil
}

// staleAtFirstUse is for a connection that was opened for a caller who no longer
// needed it. That one waits in the pool, and is handed out with no ResetSession.
func (c *leasedConn) staleAtFirstUse() bool {
	if !c.unusedSince.IsZero() && time.Since(c.unusedSince) > time.Second && !c.current() {
		return true
	}
	c.unusedSince = time.Time{}
	return false
}

// saysDenied matches the words of PostgreSQL and MySQL for a user who has no privileges left.
var saysDenied = regexp.MustCompile(`SQLSTATE.(42501|42704)\b|\bError (1044|1142)\b`)

// noteDenial retires the connection if err may mean that its lease was revoked.
// The next login then shows whether it was.
func (c *leasedConn) noteDenial(err error) error {
	if err != nil && !errors.Is(err, driver.ErrSkip) && saysDenied.MatchString(textWithState(err)) {
		c.denied = true
	}
	return err
}

func (c *leasedConn) Ping(ctx context.Context) error {
	if c.staleAtFirstUse() {
		return driver.ErrBadConn
	}
	if pinger, ok := c.Conn.(driver.Pinger); ok {
		return pinger.Ping(ctx)
	}
	return nil
}

func (c *leasedConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if c.staleAtFirstUse() {
		return nil, driver.ErrBadConn
	}
	if execer, ok := c.Conn.(driver.ExecerContext); ok {
		result, err := execer.ExecContext(ctx, query, args)
		return result, c.noteDenial(err)
	}
	return nil, driver.ErrSkip
}

func (c *leasedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if c.staleAtFirstUse() {
		return nil, driver.ErrBadConn
	}
	if queryer, ok := c.Conn.(driver.QueryerContext); ok {
		rows, err := queryer.QueryContext(ctx, query, args)
		return rows, c.noteDenial(err)
	}
	return nil, driver.ErrSkip
}

func (c *leasedConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if c.staleAtFirstUse() {
		return nil, driver.ErrBadConn
	}
	if preparer, ok := c.Conn.(driver.ConnPrepareContext); ok {
		stmt, err := preparer.PrepareContext(ctx, query)
		return stmt, c.noteDenial(err)
	}
	return c.Prepare(query)
}

func (c *leasedConn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	if c.staleAtFirstUse() {
		return nil, driver.ErrBadConn
	}
	// After a cancelled transaction, database/sql keeps only a connection that has both of these.
	if _, ok := c.Conn.(interface {
		driver.SessionResetter
		driver.Validator
	}); !ok {
		c.txContext = ctx
	}
	if beginner, ok := c.Conn.(driver.ConnBeginTx); ok {
		return beginner.BeginTx(ctx, opts)
	}
	if opts != (driver.TxOptions{}) {
		return nil, errors.New("sqlauth: the driver takes no isolation level and no read-only transaction")
	}
	return c.Begin()
}

func (c *leasedConn) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := c.Conn.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return driver.ErrSkip
}
