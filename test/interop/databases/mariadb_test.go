package databases_test

import (
	"context"
	"crypto/sha256"
	"database/sql/driver"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop/mariadbserver"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/sqlauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

type account struct{ user, password string }

// accounts is a Source that makes a MariaDB user for each token and drops it
// when the token dies, as Vault does.
type accounts struct {
	t      *testing.T
	server *mariadbserver.Server
	issuer *tokentest.Issuer
	made   sync.Map // of user names
}

func (a *accounts) Token(ctx context.Context) (tokensource.Token[account], error) {
	token, err := a.issuer.Token(ctx)
	if err != nil {
		return tokensource.Token[account]{}, err
	}
	made := account{fmt.Sprintf("app%.8x", sha256.Sum256([]byte(a.t.Name()+token.Value))), token.Value}
	_, err = a.server.Admin.ExecContext(ctx, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", made.user, made.password))
	a.made.Store(made.user, true)
	go func() {
		select {
		case <-time.After(time.Until(token.Expiry)):
			a.drop(made.user)
		case <-a.t.Context().Done():
		}
	}()
	return tokensource.Token[account]{Value: made, Expiry: token.Expiry}, err
}

func (a *accounts) revoke() {
	for user := range a.made.Range {
		a.drop(user.(string))
	}
}

func (a *accounts) drop(user string) {
	if _, err := a.server.Admin.ExecContext(a.t.Context(), "DROP USER IF EXISTS "+user); a.t.Context().Err() == nil {
		assert.NoError(a.t, err)
	}
}

func TestMariaDBThroughDatabaseSQL(t *testing.T) {
	t.Parallel()
	server := mariadbserver.Start(t)
	compare(t, func(t *testing.T) job {
		source := &accounts{t: t, server: server, issuer: newIssuer()}
		return job{source.issuer, source.revoke, sqlQuery(t, sqlauth.Connector(newRenewer(t, source), func(a account) (driver.Connector, error) {
			return mysql.NewConnector(server.Config(a.user, a.password))
		}))}
	}, func(t *testing.T) job {
		source := &accounts{t: t, server: server, issuer: newIssuer()}
		r, cfg := newRenewer(t, source), server.Config("", "")
		require.NoError(t, cfg.Apply(mysql.BeforeConnect(func(ctx context.Context, cfg *mysql.Config) error {
			token, err := r.Token(ctx)
			cfg.User, cfg.Passwd = token.Value.user, token.Value.password
			return err
		})))
		connector, err := mysql.NewConnector(cfg)
		require.NoError(t, err)
		return job{source.issuer, source.revoke, sqlQuery(t, connector)}
	})
}
