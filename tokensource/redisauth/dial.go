package redisauth

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"sync"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/credfresh/credfresh/tokensource"
)

// A dialer is the part of a Provider that sees the client's connections. go-redis
// tells a hook nothing of Close. But a login that waits for a token has a
// connection, so when none is left open the client has been closed under it.
type dialer struct {
	plaintext bool

	mu        sync.Mutex // covers the rest
	open      int
	connected context.Context // ends when open falls to zero
	cancel    context.CancelFunc
}

// DialHook refuses a connection that would show the token to the network.
func (d *dialer) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := next(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		if !d.plaintext && !local(network, addr, conn) && !encrypted(conn) {
			_ = conn.Close()
			return nil, tokensource.Permanent(fmt.Errorf(
				"redisauth: will not send the token to %s without TLS; give the client a TLSConfig or use redisauth.WithPlaintext", addr))
		}
		return d.track(conn), nil
	}
}

func local(network, addr string, conn net.Conn) bool {
	host, _, err := net.SplitHostPort(addr)
	if err != nil { // a Sentinel's client finds the address as it dials
		host, _, err = net.SplitHostPort(conn.RemoteAddr().String())
	}
	return network == "unix" || err == nil && host == "" || strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func encrypted(conn net.Conn) bool {
	if _, ok := conn.(interface{ ConnectionState() tls.ConnectionState }); ok {
		return true
	}
	wrapper, ok := conn.(interface{ NetConn() net.Conn })
	return ok && encrypted(wrapper.NetConn())
}

func (d *dialer) track(conn net.Conn) net.Conn {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open++; d.open == 1 {
		d.connected, d.cancel = context.WithCancel(context.Background())
	}
	tracked := &trackedConn{conn, sync.OnceFunc(d.untrack)}
	if socket, ok := conn.(syscall.Conn); ok { // go-redis checks an idle connection through it
		return &trackedSocket{tracked, socket}
	}
	return tracked
}

func (d *dialer) untrack() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open--; d.open == 0 {
		d.cancel()
		d.connected = nil
	}
}

// whileConnected runs wait, and ends it with [redis.ErrClosed] if the client is closed.
func (d *dialer) whileConnected(ctx context.Context, wait func(context.Context) error) error {
	d.mu.Lock()
	connected := d.connected
	d.mu.Unlock()
	if connected == nil {
		return wait(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(connected, cancel)()
	if err := wait(ctx); err == nil || connected.Err() == nil || ctx.Err() == nil {
		return err
	}
	return redis.ErrClosed
}

type trackedConn struct {
	net.Conn
	closed func()
}

func (c *trackedConn) NetConn() net.Conn { return c.Conn }

func (c *trackedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

type trackedSocket struct {
	*trackedConn
	syscall.Conn
}
