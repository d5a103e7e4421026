package databases_test

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/test/interop/postgresserver"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/sqlauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

const insert = "INSERT INTO marks VALUES (1) RETURNING n"

// A pool is a pgxpool.Pool or ours.
type pool interface {
	Acquire(context.Context) (*pgxpool.Conn, error)
	AcquireFunc(context.Context, func(*pgxpool.Conn) error) error
	Begin(context.Context) (pgx.Tx, error)
	BeginTx(context.Context, pgx.TxOptions) (pgx.Tx, error)
	CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error)
	Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
	Ping(context.Context) error
	Query(context.Context, string, ...any) (pgx.Rows, error)
	QueryRow(context.Context, string, ...any) pgx.Row
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// methods each insert one row.
var methods = map[string]func(context.Context, pool) error{
	"Acquire": func(ctx context.Context, p pool) error {
		conn, err := p.Acquire(ctx)
		if err != nil {
			return err
		}
		defer conn.Release()
		return errorOf(conn.Exec(ctx, insert))
	},
	"AcquireFunc": func(ctx context.Context, p pool) error {
		return p.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return errorOf(conn.Exec(ctx, insert)) })
	},
	"Begin": func(ctx context.Context, p pool) error {
		return pgx.BeginFunc(ctx, p, func(tx pgx.Tx) error { return errorOf(tx.Exec(ctx, insert)) })
	},
	"BeginTx": func(ctx context.Context, p pool) error {
		return pgx.BeginTxFunc(ctx, p, pgx.TxOptions{}, func(tx pgx.Tx) error { return errorOf(tx.Exec(ctx, insert)) })
	},
	"CopyFrom": func(ctx context.Context, p pool) error {
		return errorOf(p.CopyFrom(ctx, pgx.Identifier{"marks"}, []string{"n"}, pgx.CopyFromRows([][]any{{1}})))
	},
	"Exec": func(ctx context.Context, p pool) error { return errorOf(p.Exec(ctx, insert)) },
	"Ping": func(ctx context.Context, p pool) error {
		if err := p.Ping(ctx); err != nil {
			return err
		}
		return errorOf(p.Exec(ctx, insert))
	},
	"Query": func(ctx context.Context, p pool) error {
		rows, _ := p.Query(ctx, insert) // the Rows have the error too
		return errorOf(pgx.CollectOneRow(rows, pgx.RowTo[int]))
	},
	"QueryRow": func(ctx context.Context, p pool) error { return p.QueryRow(ctx, insert).Scan(new(int)) },
	"SendBatch": func(ctx context.Context, p pool) error {
		var batch pgx.Batch
		batch.Queue(insert)
		results := p.SendBatch(ctx, &batch)
		return errors.Join(results.QueryRow().Scan(new(int)), results.Close())
	},
	"SendBatch, with a transaction": func(ctx context.Context, p pool) error {
		var batch pgx.Batch
		batch.BeginTx(pgx.TxOptions{})
		batch.Queue(insert)
		results := p.SendBatch(ctx, &batch)
		tx := results.Tx()
		if err := results.Close(); err != nil {
			return err
		}
		return tx.Commit(ctx)
	},
}

func errorOf[V any](_ V, err error) error { return err }

// Here PostgreSQL checks the password itself, and so refuses with 28P01.
func TestEachMethodOfAPoolConnectsAgainAndRunsItsStatementOnce(t *testing.T) {
	t.Parallel()
	server := postgresserver.Start(t)
	server.Exec("CREATE USER app; CREATE TABLE marks (n int); GRANT ALL ON marks TO app")
	for name, method := range methods {
		t.Run(name, func(t *testing.T) {
			issuer := tokentest.NewIssuer(tokentest.Script{})
			p := newPool(t, parse(t, server.URL("app")), newRenewer(t, tokensource.Func[string](func(ctx context.Context) (tokensource.Token[string], error) {
				token, err := issuer.Token(ctx)
				if err == nil {
					server.Exec("ALTER USER app PASSWORD '" + token.Value + "'")
				}
				return token, err
			})))
			require.NoError(t, p.Ping(t.Context()))
			revoke := func() {
				server.Exec("TRUNCATE marks; ALTER USER app PASSWORD 'revoked'")
				p.Reset()
			}

			revoke()
			require.NoError(t, method(t.Context(), p))
			assert.Equal(t, int32(1), p.Stat().IdleConns(), "the connection was not released")
			var marks int
			require.NoError(t, p.QueryRow(t.Context(), "SELECT count(*) FROM marks").Scan(&marks))
			assert.Equal(t, 1, marks)

			assert.ErrorContains(t, errorOf(p.Query(t.Context(), "SELECT nothing")), "42703")
			assert.ErrorContains(t, errorOf(p.Exec(t.Context(), "DO $$ BEGIN RAISE SQLSTATE '28P01'; END $$")), "28P01")
			assert.Len(t, issuer.Fetches(), 2, "a statement's error is no refusal")

			issuer.LogOut()
			revoke()
			assert.ErrorIs(t, method(t.Context(), p), tokensource.ErrExpiredToken)
		})
	}
}

// It is not parallel, since allocations are counted for the whole process.
func TestAQueryOnAnOpenConnectionCostsNothingExtra(t *testing.T) {
	server := postgresserver.Start(t)
	server.Exec("CREATE TABLE marks (n int)")
	ctx, cfg := t.Context(), parse(t, server.URL(postgresserver.Admin))
	r := newRenewer(t, tokentest.NewIssuer(tokentest.Script{}))

	plainPool, err := pgxpool.NewWithConfig(ctx, cfg)
	require.NoError(t, err)
	defer plainPool.Close()
	ourPool := newPool(t, cfg, r)
	plainDB, ourDB := stdlib.OpenDB(*cfg.ConnConfig), sql.OpenDB(sqlauth.Connector(r, pgxConnector(cfg)))
	defer plainDB.Close()
	defer ourDB.Close()
	require.NoError(t, errors.Join(ourPool.Ping(ctx), ourDB.PingContext(ctx)))
	require.NoError(t, r.Close()) // so a query that asked for the token would fail

	check := func(name string, plain, ours func() error) {
		// The fewest, since under the race detector a sync.Pool drops things at random.
		allocations := func(query func() error) float64 {
			fewest := math.Inf(1)
			for range 100 {
				fewest = min(fewest, testing.AllocsPerRun(1, func() {
					if err := query(); err != nil {
						t.Fatal(err)
					}
				}))
			}
			return fewest
		}
		want, got := allocations(plain), allocations(ours)
		t.Logf("%s: %v allocations, and %v without credfresh", name, got, want)
		switch {
		case strings.HasPrefix(name, "SendBatch"):
			want++ // a context that learns of a failed login
		case name == "QueryRow":
			want++ // a row that gives its connection back
		case name == "CopyFrom":
			return // pgx's own count depends on how its goroutines are scheduled
		}
		assert.LessOrEqual(t, got, want, name)
	}
	for name, method := range methods {
		check(name, func() error { return method(ctx, plainPool) }, func() error { return method(ctx, ourPool) })
	}
	check("database/sql", func() error { return errorOf(plainDB.ExecContext(ctx, insert)) }, func() error { return errorOf(ourDB.ExecContext(ctx, insert)) })
}
