package pgxauth

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/credfresh/credfresh/tokensource"
)

// An authorizer gives the token to each new connection. The pool connects on a
// goroutine of its own, so a refusal is seen only by the caller who waited for it.
type authorizer[T any] struct {
	settings
	renewer  *tokensource.Renewer[T]
	login    func(*pgx.ConnConfig, T)
	userHook func(context.Context, *pgx.ConnConfig) error
	open     context.Context // ends when the Pool is closed
	watch    sync.Once
}

func (a *authorizer[T]) beforeConnect(ctx context.Context, cfg *pgx.ConnConfig) error {
	if a.userHook != nil {
		if err := a.userHook(ctx, cfg); err != nil {
			return err
		}
	}
	a.watch.Do(func() { go a.keepRenewing() })
	probe, probed := ctx.Value(loginProbeKey{}).(*loginProbe)
	if probed {
		probe.unfinished.Store(true)
	}

	// The pool's Close waits for its background connections, whose context never ends.
	ctx, cancel := a.whileOpen(ctx)
	defer cancel()
	call, err := a.renewer.Begin(ctx)
	if err != nil {
		return err
	}
	a.login(cfg, call.Token().Value)

	if call.Token().Leased {
		cfg.OnPgError = retiringOnDenial(cfg.OnPgError)
	}

	afterConnect := cfg.AfterConnect
	cfg.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		if probed {
			probe.unfinished.Store(false)
		}
		if token := call.Token(); token.Leased {
			conn.CustomData()[leaseKey] = func() bool { return a.renewer.Serves(token) }
		}
		accepted := call                 // a copy, since others may connect with this connection's Config
		_, _ = accepted.Report(ctx, nil) // a success has no other outcome
		if afterConnect == nil {
			return nil
		}
		return afterConnect(ctx, conn)
	}
	if a.plaintext {
		return nil
	}
	return requireTLS(&cfg.Config)
}

func (a *authorizer[T]) keepRenewing() {
	for range a.renewer.Watch(a.open) {
		<-a.open.Done() // a loop that asked for more would spend the grace
	}
}

// replay takes the error of an operation. If that is a refused login, it has
// the token replaced and calls retry. It returns the last error.
func (a *authorizer[T]) replay(ctx context.Context, failure error, retry func() error) error {
	refused, marked := a.mark(failure)
	if refused == nil {
		return a.explain(ctx, failure)
	}
	ctx, cancel := a.whileOpen(ctx)
	defer cancel()
	call, err := a.renewer.Begin(ctx)
	if err != nil {
		return err
	}
	again := true
	if a.sent(refused, call.Token().Value) { // or else it has been replaced already
		again, err = call.Report(ctx, marked)
	}
	for again {
		if err = retry(); err == nil {
			return nil // which says nothing of the token, if a connection came free
		}
		_, marked = a.mark(err)
		again, err = call.Report(ctx, marked)
	}
	return a.explain(ctx, err)
}

// explain adds the issuer's failure to the bare error that the pool gives a caller
// whose context ends while its connection waits for a token.
func (a *authorizer[T]) explain(ctx context.Context, err error) error {
	var failed *pgconn.ConnectError
	if errors.As(err, &failed) {
		failed.Config.Password = "" // the copy is this error's own, and some verbs would print it
	} else if err == ctx.Err() { //nolint:errorlint // anything around it says more already
		if _, cause := a.renewer.Token(ctx); errors.Is(cause, err) {
			return cause
		}
	}
	return err
}

// whileOpen returns a context that also ends when the Pool is closed.
func (a *authorizer[T]) whileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(a.open, cancel)
	return ctx, func() { stop(); cancel() }
}

// mark applies the rule to a failure to connect, and returns the settings that
// were refused, if any. A statement's error is no refusal, whatever its code.
func (a *authorizer[T]) mark(err error) (refused *pgconn.Config, marked error) {
	var failed *pgconn.ConnectError
	if errors.As(err, &failed) {
		if marked := a.refusal(err); marked != nil && marked != err { //nolint:errorlint // unchanged is unmarked
			return failed.Config, marked
		}
	}
	return nil, err
}

// sent reports whether token is the one in refused.
func (a *authorizer[T]) sent(refused *pgconn.Config, token T) bool {
	cfg := pgx.ConnConfig{Config: *refused.Copy()}
	a.login(&cfg, token)
	return cfg.User == refused.User && cfg.Password == refused.Password
}

// A loginProbe is a context that learns whether a login made under it failed,
// for a result that shows its error only by being used up.
type loginProbe struct {
	context.Context
	unfinished atomic.Bool
}

type loginProbeKey struct{}

func (p *loginProbe) Value(key any) any {
	if key == (loginProbeKey{}) {
		return p
	}
	return p.Context.Value(key)
}
