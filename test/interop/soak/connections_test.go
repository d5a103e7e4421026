//go:build linux

package soak_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/credfresh/credfresh/test/interop/postgresserver"
	"github.com/credfresh/credfresh/test/interop/redisserver"
	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/grpcauth"
	"github.com/credfresh/credfresh/tokensource/redisauth"
	"github.com/credfresh/credfresh/tokensource/sqlauth"
)

// datedTokens are their own expiry, so that nobody keeps a record of them.
var datedTokens = tokensource.Func[string](func(context.Context) (tokensource.Token[string], error) {
	expiry := time.Now().Add(lifetime)
	return tokensource.Token[string]{Value: strconv.FormatInt(expiry.UnixNano(), 10), Expiry: expiry}, nil
})

func alive(token string) bool {
	expiry, _ := strconv.ParseInt(token, 10, 64)
	return time.Now().UnixNano() < expiry
}

// backends are the servers that take datedTokens.
type backends struct {
	redis, postgres, grpc string
}

func startBackends(t *testing.T) backends {
	postgres := postgresserver.StartWithCheck(t, func(_, password string) bool { return alive(password) })
	postgres.Exec("CREATE USER app")

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if !alive(strings.TrimPrefix(metadata.ValueFromIncomingContext(ctx, "authorization")[0], "Bearer ")) {
			return nil, status.Error(codes.Unauthenticated, "the token has expired")
		}
		return handle(ctx, req)
	}))
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	return backends{redisserver.Start(t, "--appendonly", "no").Addr, postgres.URL("app"), listener.Addr().String()}
}

// connections returns a call through each adapter of connections, and what to close afterwards.
func connections(t *testing.T, b backends, observe tokensource.Option) (map[string]call, []io.Closer) {
	tokens := tokensource.New(datedTokens, observe)

	config, err := pgx.ParseConfig(b.postgres)
	require.NoError(t, err)
	db := sql.OpenDB(sqlauth.Connector(tokens, func(token string) (driver.Connector, error) {
		config := config.Copy()
		config.Password = token
		return stdlib.GetConnector(*config), nil
	}))
	db.SetConnMaxLifetime(lifetime)

	conn, err := grpc.NewClient(b.grpc, append(grpcauth.DialOptions(tokens, grpcauth.WithPlaintext()), grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	require.NoError(t, err)

	logging.Disable() // go-redis logs each connection that it passes over during its AUTH

	// Redis keeps the latest two passwords.
	admin, previous := redis.NewClient(&redis.Options{Addr: b.redis}), "none"
	passwords := tokensource.New(tokensource.Func[string](func(ctx context.Context) (tokensource.Token[string], error) {
		token, err := datedTokens(ctx)
		err = errors.Join(err, admin.ACLSetUser(ctx, "app", "on", "~*", "+@all", "resetpass", ">"+previous, ">"+token.Value).Err())
		previous = token.Value
		return token, err
	}), observe)
	provider := redisauth.NewProvider(passwords, func(token string) (string, string) { return "app", token })
	cache := redis.NewClient(&redis.Options{Addr: b.redis, PoolSize: 3, StreamingCredentialsProvider: provider})
	cache.AddHook(provider)

	// Each tenant is used for a while and then never again, so the Group must drop it.
	tenants := tokensource.NewGroup(func(int64) tokensource.Source[string] { return datedTokens }, observe)
	var requests atomic.Int64

	return map[string]call{
		"sql":   db.PingContext,
		"redis": func(ctx context.Context) error { return cache.Incr(ctx, "count").Err() },
		"grpc": func(ctx context.Context) error {
			_, err := healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
			return err
		},
		"group": func(ctx context.Context) error {
			return tenants.Renewer(requests.Add(1)/5).Do(ctx, func(_ context.Context, token tokensource.Token[string]) error {
				if !alive(token.Value) {
					return tokensource.Refused(errors.New("the token has expired"))
				}
				return nil
			})
		},
	}, []io.Closer{db, conn, cache, tenants, tokens, passwords, admin}
}
