// Package sqlauth logs the connections of any database/sql driver in with a
// Renewer's token: an RDS token, an Entra token, or a user and password from Vault.
//
// A driver's own hook, such as BeforeConnect, never learns that the server
// refused the token, and so goes on sending it. [Connector] replaces the token
// and connects again.
//
// The driver decides how the token travels, and servers take most tokens as
// clear text, so set it to require TLS.
package sqlauth

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// Connector returns a connector for [database/sql.OpenDB]. For each new
// connection it calls connector, perhaps concurrently, with r's token, and
// connects through the result, which it does not close.
//
// A login that the database turns down is [tokensource.MaybeRefused], as
// [MarkRefusal] describes: the token is replaced once, and a user who is simply
// not allowed gets the driver's error. If the login behind r has ended, the error
// is a [*tokensource.ExpiredTokenError]. No error shows the token.
//
// The connections of a Leased token, such as a user from Vault, stop working when
// its lease ends. So they leave the pool as soon as r has a successor or the lease
// runs out. For that they are wrapped: in [database/sql.Conn.Raw], the method
// Unwrap() driver.Conn gives the driver's own. Other connections are not wrapped.
//
// From the first connection until the DB is closed, r keeps renewing, so a pool
// that has been idle does not wait for a token. Closing the DB ends any wait for
// a token, and leaves r open.
//
// [database/sql.DB.Driver] calls connector with the zero T.
func Connector[T any](r *tokensource.Renewer[T], connector func(T) (driver.Connector, error), opts ...Option) driver.Connector {
	c := &tokenConnector[T]{settings: settings{refusal: MarkRefusal}, renewer: r, connector: connector}
	c.open, c.cancel = context.WithCancel(context.Background())
	for _, opt := range opts {
		opt(&c.settings)
	}
	return c
}

// An Option changes what [Connector] does.
type Option func(*settings)

type settings struct{ refusal func(error) error }

// WithRefusal replaces [MarkRefusal] as the rule. mark sees the error of each
// failed connection, and returns it marked [tokensource.Refused] or
// [tokensource.MaybeRefused]. An error that it returns unmarked, or answers
// with nil, is no refusal.
func WithRefusal(mark func(error) error) Option {
	return func(s *settings) { s.refusal = mark }
}

type tokenConnector[T any] struct {
	settings
	renewer   *tokensource.Renewer[T]
	connector func(T) (driver.Connector, error)

	open   context.Context // ends when the DB is closed
	cancel context.CancelFunc
	watch  sync.Once
}

var errClosed = errors.New("sqlauth: the database is closed")

func (c *tokenConnector[T]) Connect(ctx context.Context) (conn driver.Conn, err error) {
	c.watch.Do(func() { go c.keepRenewing() })
	waiting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.open, func() { cancel(errClosed) })()

	err = c.renewer.Do(waiting, func(_ context.Context, token tokensource.Token[T]) (err error) {
		if conn, err = c.connect(ctx, token.Value); err != nil {
			return redact.Error(err, redact.Strings(token.Value)...) // drivers quote a DSN that they cannot parse
		}
		if token.Leased {
			conn = newLeasedConn(conn, func() bool { return c.renewer.Serves(token) })
		}
		return nil
	})
	if err != nil && errors.Is(context.Cause(waiting), errClosed) {
		return nil, errClosed
	}
	return conn, err
}

func (c *tokenConnector[T]) connect(ctx context.Context, token T) (driver.Conn, error) {
	connector, err := c.connector(token)
	if err != nil {
		return nil, err
	}
	conn, err := connector.Connect(ctx)
	if err == nil {
		return conn, nil
	}
	if marked := c.refusal(err); marked != nil {
		return nil, marked
	}
	return nil, err
}

func (c *tokenConnector[T]) keepRenewing() {
	for range c.renewer.Watch(c.open) {
		<-c.open.Done() // a loop that asked for more would spend the grace
	}
}

// Close is called by [database/sql.DB.Close].
func (c *tokenConnector[T]) Close() error {
	c.cancel()
	return nil
}

func (c *tokenConnector[T]) Driver() driver.Driver {
	var none T
	connector, err := c.connector(none)
	if err != nil {
		return unknownDriver{err}
	}
	return connector.Driver()
}

// An unknownDriver stands in where [driver.Connector] has no way to fail.
type unknownDriver struct{ err error }

func (d unknownDriver) Open(string) (driver.Conn, error) {
	return nil, fmt.Errorf("sqlauth: cannot find the driver without a token: %w", d.err)
}
