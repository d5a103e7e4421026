package databases_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

const (
	lifetime = 4 * time.Second
	workers  = 8
	rounds   = 40
	pause    = 3 * lifetime / rounds
)

// A job queries a database, on a new connection each time, which is what needs the token.
type job struct {
	issuer *tokentest.Issuer
	revoke func()
	query  func(context.Context) error
}

// run works for at least three lifetimes, with a revocation halfway, and
// returns the errors of the queries that failed.
func (j job) run(t *testing.T) (failures []error) {
	for round := range rounds {
		if round == rounds/2 {
			j.revoke()
		}
		var running sync.WaitGroup
		var results [workers]error
		for i := range results {
			running.Go(func() { results[i] = j.query(t.Context()) })
		}
		time.Sleep(pause)
		running.Wait()
		for _, err := range results {
			if err != nil {
				failures = append(failures, err)
			}
		}
	}
	t.Logf("%d of %d queries failed", len(failures), workers*rounds)
	return failures
}

// compare runs the job through our adapter and through the driver's hook.
func compare(t *testing.T, adapter, hook func(*testing.T) job) {
	t.Run("credfresh", func(t *testing.T) {
		t.Parallel()
		j := adapter(t)
		require.Empty(t, j.run(t))
		assert.Greater(t, len(j.issuer.Fetches()), 3)

		j.issuer.LogOut()
		j.revoke()
		err := j.query(t.Context())
		for range 3 { // a renewal may have been under way
			if err == nil {
				j.revoke()
				err = j.query(t.Context())
			}
		}
		var expired *tokensource.ExpiredTokenError
		require.ErrorAs(t, err, &expired)
		assert.True(t, tokensource.NeedsLogin(err))
		assert.Equal(t, "log in again", expired.Hint)
	})
	t.Run("hook", func(t *testing.T) {
		t.Parallel()
		failures := hook(t).run(t)
		assert.Less(t, len(failures), workers*rounds/2, "the hook is to work, but for the revocation")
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
