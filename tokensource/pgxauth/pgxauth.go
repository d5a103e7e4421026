// Package pgxauth logs the connections of a pgx pool in with a Renewer's token:
// an RDS token, an Entra token, or a user and password from Vault.
//
// The pool's own hook, BeforeConnect, never learns that the server refused the
// token, and so goes on sending it. A [Pool] replaces the token and connects
// again. For database/sql, use package sqlauth instead.
package pgxauth

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/sqlauth"
)

// NewPool is [pgxpool.NewWithConfig] with r's token. For each new connection,
// after any BeforeConnect, it calls login to put the token in a copy of the
// connection's settings. login may be called concurrently, and again for the
// same token. cfg is left as it was.
//
// A login that the server turns down is [tokensource.MaybeRefused], as
// [sqlauth.MarkRefusal] describes: the token is replaced once, and a user who is
// simply not allowed gets pgx's error. If the login behind r has ended, the error is
// a [*tokensource.ExpiredTokenError]. Only connecting is repeated, never a statement.
//
// The connections of a Leased token, such as a user from Vault, stop working when
// its lease ends. So they leave the pool as soon as r has a successor or the lease
// runs out.
//
// The token travels without TLS only to loopback or a Unix socket, unless
// [WithPlaintext] is given. So for other hosts sslmode=prefer, the default,
// requires TLS, and with sslmode=disable each connection fails with a
// [tokensource.Permanent] error. Use sslmode=verify-full to check the server too.
//
// From the first connection until the Pool is closed, r keeps renewing, so a pool
// that has been idle does not wait for a token. Closing the Pool leaves r open.
func NewPool[T any](ctx context.Context, cfg *pgxpool.Config, r *tokensource.Renewer[T], login func(*pgx.ConnConfig, T), opts ...Option) (*Pool, error) {
	open, cancel := context.WithCancel(context.Background())
	a := &authorizer[T]{settings: settings{refusal: sqlauth.MarkRefusal}, renewer: r, login: login, userHook: cfg.BeforeConnect, open: open}
	for _, opt := range opts {
		opt(&a.settings)
	}
	cfg = cfg.Copy()
	cfg.BeforeConnect, cfg.PrepareConn = a.beforeConnect, retiringLeases(cfg)
	pool, err := pgxpool.NewWithConfig(ctx, cfg)
	if err != nil {
		cancel()
		return nil, err
	}
	return &Pool{Pool: pool, replay: a.replay, cancel: cancel}, nil
}

// Password is a login function for [NewPool] that sends the token as the password,
// as RDS and Entra want.
func Password(cfg *pgx.ConnConfig, token string) { cfg.Password = token }

// An Option changes what [NewPool] does.
type Option func(*settings)

type settings struct {
	refusal   func(error) error
	plaintext bool
}

// WithRefusal replaces [sqlauth.MarkRefusal] as the rule. mark sees the error of each
// failed connection, and returns it marked [tokensource.Refused] or
// [tokensource.MaybeRefused]. An error that it returns unmarked, or answers
// with nil, is no refusal.
func WithRefusal(mark func(error) error) Option {
	return func(s *settings) { s.refusal = mark }
}

// WithPlaintext lets the token travel without TLS to any host, where anyone on
// the path can read it. It is for a tunnel, or a DialFunc that brings its own TLS.
func WithPlaintext() Option {
	return func(s *settings) { s.plaintext = true }
}
