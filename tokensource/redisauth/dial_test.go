package redisauth_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"github.com/stretchr/testify/assert"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/redisauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// serve speaks enough of Redis's protocol to take an API's tokens as passwords.
// It refuses in the words of a proxy, which are not Redis's own.
func serve(conn net.Conn, api *tokentest.API) {
	defer conn.Close()
	for in := bufio.NewReader(conn); ; {
		var count, size int
		if _, err := fmt.Fscanf(in, "*%d\r\n", &count); err != nil {
			return
		}
		args := make([]string, count)
		for i := range args {
			_, _ = fmt.Fscanf(in, "$%d\r\n", &size)
			word := make([]byte, size+2)
			_, _ = io.ReadFull(in, word)
			args[i] = string(word[:size])
		}
		switch {
		case args[0] != "hello" && args[0] != "auth":
			fmt.Fprint(conn, "+OK\r\n")
		case api.Call(context.Background(), tokensource.Token[string]{Value: args[count-1]}) != nil:
			fmt.Fprint(conn, "-ERR the proxy does not know you\r\n")
		case args[0] == "hello":
			fmt.Fprint(conn, "%0\r\n")
		default:
			fmt.Fprint(conn, "+OK\r\n")
		}
	}
}

type encryptedConn struct{ net.Conn }

func (encryptedConn) ConnectionState() tls.ConnectionState { return tls.ConnectionState{} }

// newClient returns a client whose connections reach api, in memory, whatever addr is.
func newClient(r *tokensource.Renewer[string], api *tokentest.API, addr string, encrypted bool, opts ...redisauth.Option) *redis.Client {
	provider := redisauth.NewProvider(r, func(token string) (string, string) { return "app", token }, opts...)
	client := redis.NewClient(&redis.Options{
		Addr: addr, StreamingCredentialsProvider: provider, DisableIdentity: true, Protocol: 2,
		// Or go-redis would look the name up.
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled, EndpointType: maintnotifications.EndpointTypeNone},
		Dialer: func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			go serve(far, api)
			if encrypted {
				return encryptedConn{near}, nil
			}
			return near, nil
		},
	})
	client.AddHook(provider)
	return client
}

func TestTheTokenTravelsWithoutTLSOnlyLocallyOrByOption(t *testing.T) {
	for _, c := range []struct {
		addr            string
		encrypted, sent bool
		opts            []redisauth.Option
	}{
		{addr: "127.0.0.1:6379", sent: true}, {addr: "LocalHost:6379", sent: true}, {addr: ":6379", sent: true}, {addr: "/run/redis.sock", sent: true},
		{addr: "cache.test:6379"}, {addr: "localhost.cache.test:6379"},
		{addr: "cache.test:6379", encrypted: true, sent: true},
		{addr: "cache.test:6379", opts: []redisauth.Option{redisauth.WithPlaintext()}, sent: true},
	} {
		issuer := tokentest.NewIssuer(tokentest.Script{})
		r, api := tokensource.New(issuer), tokentest.NewAPI(issuer)
		client := newClient(r, api, c.addr, c.encrypted, c.opts...)
		err := client.Ping(t.Context()).Err()
		assert.Equal(t, []bool{c.sent, c.sent, !c.sent}, []bool{err == nil, api.Requests() > 0, tokensource.IsFatal(err)}, "%+v: %v", c, err)
		_, _ = client.Close(), r.Close()
	}
}

func TestAnyRefusalOfALoginEarnsANewToken(t *testing.T) {
	issuer := tokentest.NewIssuer(tokentest.Script{})
	r := tokensource.New(issuer)
	defer r.Close()
	_, _ = r.Token(t.Context())
	issuer.Revoke()
	client := newClient(r, tokentest.NewAPI(issuer), "127.0.0.1:6379", false)
	defer client.Close()
	assert.NoError(t, client.Ping(t.Context()).Err())
	assert.Len(t, issuer.Fetches(), 2)
}

func TestCloseEndsTheWaitForAToken(t *testing.T) {
	issuer := tokentest.NewIssuer(tokentest.Script{Latency: time.Hour})
	r := tokensource.New(issuer)
	defer r.Close()
	client, result := newClient(r, tokentest.NewAPI(issuer), "127.0.0.1:6379", false), make(chan error)
	go func() { result <- client.Ping(t.Context()).Err() }()
	assert.Eventually(t, func() bool { return len(issuer.Fetches()) == 1 }, time.Minute, time.Millisecond)
	assert.NoError(t, client.Close())
	assert.ErrorIs(t, <-result, redis.ErrClosed)
}
