package sqlauth_test

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/sqlauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// A pool outlives a revocation, and stops with a typed error when its login ends.
func ExampleConnector() {
	issuer := tokentest.NewIssuer(tokentest.Script{})
	server := newDatabase(issuer)

	renewer := tokensource.New(issuer)
	defer renewer.Close()
	db := sql.OpenDB(sqlauth.Connector(renewer, func(token string) (driver.Connector, error) {
		return server.connector(token) // such as mysql.NewConnector, with the token as the password
	}))
	defer db.Close()
	db.SetMaxIdleConns(0) // so that each Ping connects

	fmt.Println(db.Ping())
	issuer.Revoke()
	fmt.Println(db.Ping())
	issuer.LogOut()
	issuer.Revoke()
	fmt.Println(tokensource.NeedsLogin(db.Ping()))
	// Output:
	// <nil>
	// <nil>
	// true
}

// Oracle has its own code for a failed login.
func ExampleWithRefusal() {
	issuer := tokentest.NewIssuer(tokentest.Script{})
	server := newDatabase(issuer)
	server.refusal = errors.New("ORA-01017: invalid username/password; logon denied")

	renewer := tokensource.New(issuer)
	defer renewer.Close()
	db := sql.OpenDB(sqlauth.Connector(renewer, server.connector, sqlauth.WithRefusal(func(err error) error {
		if strings.Contains(err.Error(), "ORA-01017") {
			return tokensource.MaybeRefused(err)
		}
		return err
	})))
	defer db.Close()
	db.SetMaxIdleConns(0)

	fmt.Println(db.Ping())
	issuer.Revoke()
	fmt.Println(db.Ping())
	// Output:
	// <nil>
	// <nil>
}
