package pgxauth_test

import (
	"context"
	"net"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// A server speaks enough of PostgreSQL's protocol, in memory, to take an API's
// tokens as passwords and answer a ping. It has no TLS. The tests with a real
// PostgreSQL are in the module test.
type server struct {
	api      *tokentest.API
	sqlState string
	askedTLS atomic.Int32
}

func newServer(issuer *tokentest.Issuer) *server {
	return &server{api: tokentest.NewAPI(issuer), sqlState: "28000"}
}

// config returns settings that reach s, whatever their host.
func (s *server) config(dsn string) *pgxpool.Config {
	cfg, err := pgxpool.ParseConfig("user=app " + dsn)
	if err != nil {
		panic(err)
	}
	cfg.ConnConfig.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	cfg.ConnConfig.DialFunc = func(context.Context, string, string) (net.Conn, error) {
		client, conn := net.Pipe()
		go s.serve(conn)
		return client, nil
	}
	return cfg
}

func (s *server) serve(conn net.Conn) {
	defer conn.Close()
	backend := pgproto3.NewBackend(conn, conn)
	send := func(messages ...pgproto3.BackendMessage) {
		for _, m := range messages {
			backend.Send(m)
		}
		_ = backend.Flush()
	}
	switch first, _ := backend.ReceiveStartupMessage(); first.(type) {
	case *pgproto3.SSLRequest:
		s.askedTLS.Add(1)
		_, _ = conn.Write([]byte("N"))
		return
	case *pgproto3.StartupMessage:
		send(&pgproto3.AuthenticationCleartextPassword{})
	}
	for password := ""; ; {
		message, _ := backend.Receive()
		switch message := message.(type) {
		case *pgproto3.PasswordMessage:
			if s.api.Call(context.Background(), tokensource.Token[string]{Value: message.Password}) != nil {
				send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: s.sqlState, Message: "the server said no"})
				return
			}
			password = message.Password
			send(&pgproto3.AuthenticationOk{}, &pgproto3.ReadyForQuery{TxStatus: 'I'})
		case *pgproto3.Query:
			if message.String == "INSERT" && s.api.Call(context.Background(), tokensource.Token[string]{Value: password}) != nil {
				send(&pgproto3.ErrorResponse{Severity: "ERROR", Code: "42501"}, &pgproto3.ReadyForQuery{TxStatus: 'I'})
				continue
			}
			send(&pgproto3.EmptyQueryResponse{}, &pgproto3.ReadyForQuery{TxStatus: 'I'})
		default:
			return
		}
	}
}
