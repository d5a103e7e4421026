package sqlauth_test

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// A database is a driver whose server takes an API's tokens as passwords. Real
// drivers and servers are in the module test.
type database struct {
	driver.Driver
	api     *tokentest.API
	refusal error
}

func newDatabase(issuer *tokentest.Issuer) *database {
	return &database{api: tokentest.NewAPI(issuer), refusal: stateError("28P01")}
}

func (d *database) connector(password string) (driver.Connector, error) {
	return login{d, password}, nil
}

type login struct {
	database *database
	password string
}

func (l login) Driver() driver.Driver { return l.database }

func (l login) Connect(ctx context.Context) (driver.Conn, error) {
	if l.database.api.Call(ctx, tokensource.Token[string]{Value: l.password}) != nil {
		return nil, l.database.refusal
	}
	return conn{}, nil
}

type conn struct{}

func (conn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (conn) Begin() (driver.Tx, error)           { return nil, errors.ErrUnsupported }
func (conn) Close() error                        { return nil }

// A stateError has its code only in a method, as lib/pq's have.
type stateError string

func (stateError) Error() string      { return "the server said no" }
func (e stateError) SQLState() string { return string(e) }
