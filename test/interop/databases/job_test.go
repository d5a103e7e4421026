package databases_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

const lifetime = 4 * time.Second

// A job queries a database, on a new connection each time, which is what needs the token.
type job struct {
	issuer *tokentest.Issuer
	revoke func()
	query  func(context.Context) error
}

// compare runs the job through our adapter and through the driver's hook.
func compare(t *testing.T, adapter, hook func(*testing.T) job) {
	t.Run("credfresh", func(t *testing.T) {
		t.Parallel()
		j := adapter(t)
		require.Empty(t, interop.Work(t, 3*lifetime, j.revoke, j.query))
		assert.Greater(t, len(j.issuer.Fetches()), 3)

		j.issuer.LogOut()
		interop.AwaitEndedLogin(t, j.revoke, j.query, "log in again")
	})
	t.Run("hook", func(t *testing.T) {
		t.Parallel()
		j := hook(t)
		failures := interop.Work(t, 3*lifetime, j.revoke, j.query)
		assert.Less(t, len(failures), interop.Operations/2, "the hook is to work, but for the revocation")
		for _, err := range failures {
			require.ErrorContains(t, err, "28000")
		}
	})
}

func newIssuer() *tokentest.Issuer { return tokentest.NewIssuer(tokentest.Script{Lifetime: lifetime}) }

func newRenewer[T any](t *testing.T, source tokensource.Source[T]) *tokensource.Renewer[T] {
	r := tokensource.New(source, tokensource.WithLogger(slog.New(slog.DiscardHandler)))
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func accepts(issuer *tokentest.Issuer, token string) bool {
	return tokentest.NewAPI(issuer).Call(context.Background(), tokensource.Token[string]{Value: token}) == nil
}

func sqlQuery(t *testing.T, connector driver.Connector) func(context.Context) error {
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(0)
	t.Cleanup(func() { _ = db.Close() })
	return func(ctx context.Context) error { return db.QueryRowContext(ctx, "SELECT 1").Scan(new(int)) }
}
