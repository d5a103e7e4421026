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
	"regexp"
	"sync"

	"github.com/credfresh/credfresh/internal/redact"
	"github.com/credfresh/credfresh/tokensource"
)

// Connector returns a connector for [database/sql.OpenDB]. For each new
// connection it calls connector, perhaps concurrently, with r's token, and
// connects through the result, which it does not close. The connections are the
// driver's own, so a query on an open one costs nothing extra.
//
// A failed login (SQLSTATE 28000 or 28P01, or MySQL's error 1045) is
// [tokensource.MaybeRefused]: the token is replaced once, and a user who is
// simply not allowed gets the driver's error. If the login behind r has ended,
// the error is a [*tokensource.ExpiredTokenError]. No error shows the token.
//
// From the first connection until the DB is closed, r keeps renewing, so a pool
// that has been idle does not wait for a token. Closing the DB leaves r open.
//
// [database/sql.DB.Driver] calls connector with the zero T.
func Connector[T any](r *tokensource.Renewer[T], connector func(T) (driver.Connector, error), opts ...Option) driver.Connector {
	c := &tokenConnector[T]{settings: settings{refusal: markFailedLogin}, renewer: r, connector: connector}
	for _, opt := range opts {
		opt(&c.settings)
	}
	return c
}

// An Option changes what [Connector] does.
type Option func(*settings)

type settings struct{ refusal func(error) error }

// WithRefusal replaces the rule for a failed login. mark sees the error of each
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

	watch     sync.Once // Close uses it up, so that no watch starts afterwards
	stopWatch func()
}

func (c *tokenConnector[T]) Connect(ctx context.Context) (conn driver.Conn, err error) {
	c.watch.Do(c.keepRenewing)
	err = c.renewer.Do(ctx, func(ctx context.Context, token tokensource.Token[T]) (err error) {
		if conn, err = c.connect(ctx, token.Value); err != nil {
			return redact.Error(err, redact.Strings(token.Value)...) // drivers quote a DSN that they cannot parse
		}
		return nil
	})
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
	ctx, cancel := context.WithCancel(context.Background())
	c.stopWatch = cancel
	go func() {
		for range c.renewer.Watch(ctx) {
			<-ctx.Done() // a loop that asked for more would spend the grace
		}
	}()
}

// Close is called by [database/sql.DB.Close].
func (c *tokenConnector[T]) Close() error {
	c.watch.Do(func() { c.stopWatch = func() {} })
	c.stopWatch()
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

// saysFailedLogin is for errors that have no SQLState method, as MySQL's have
// not, and for those of several hosts, of which errors.As finds only the first.
var saysFailedLogin = regexp.MustCompile(`\bError 1045\b|SQLSTATE.28(000|P01)\b|\(28000\)`)

// markFailedLogin is the default for [WithRefusal].
func markFailedLogin(err error) error {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) && (coded.SQLState() == "28000" || coded.SQLState() == "28P01") || saysFailedLogin.MatchString(err.Error()) {
		return tokensource.MaybeRefused(err)
	}
	return err
}
