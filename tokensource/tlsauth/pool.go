package tlsauth

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
)

// A pool is the connections of one certificate.
type pool struct {
	chain     [][]byte
	transport *http.Transport

	mu       sync.Mutex // covers the rest
	conns    map[*pooledConn]bool
	requests int // whose response is not yet read or closed
	retired  bool
}

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// poolsLike returns a maker of pools with the settings that base has now.
func poolsLike(base *http.Transport) func(*tls.Certificate) *pool {
	template := base.Clone()
	if template.TLSClientConfig == nil {
		template.TLSClientConfig = new(tls.Config)
	}
	// Clone has set base's protocols up. A copy of its HTTP/2 hook would share base's
	// connections, and with no hook a custom TLS configuration turns HTTP/2 off.
	if base.TLSNextProto["h2"] != nil {
		template.TLSNextProto, template.ForceAttemptHTTP2 = nil, true
	}
	dial := dialerOf(template)

	return func(cert *tls.Certificate) *pool {
		p := &pool{chain: cert.Certificate, transport: template.Clone(), conns: map[*pooledConn]bool{}}
		config := p.transport.TLSClientConfig
		config.Certificates, config.ClientSessionCache = nil, nil
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cert, nil }
		p.transport.DialContext = p.tracking(dial)
		return p
	}
}

//nolint:staticcheck // Dial still works
func dialerOf(t *http.Transport) dialFunc {
	switch {
	case t.DialContext != nil:
		return t.DialContext
	case t.Dial != nil:
		return func(_ context.Context, network, addr string) (net.Conn, error) { return t.Dial(network, addr) }
	}
	return new(net.Dialer).DialContext
}

// tracking remembers each connection, since CloseIdleConnections passes over one
// whose last HTTP/2 stream is still being cleared away.
func (p *pool) tracking(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		raw, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		conn := &pooledConn{raw, p}
		p.update(func() { p.conns[conn] = true })
		return conn, nil
	}
}

type pooledConn struct {
	net.Conn
	pool *pool
}

func (c *pooledConn) Close() error {
	c.pool.mu.Lock()
	delete(c.pool.conns, c)
	c.pool.mu.Unlock()
	return c.Conn.Close()
}

// enter keeps p open for one RoundTrip. p must not be retired.
func (p *pool) enter()  { p.update(func() { p.requests++ }) }
func (p *pool) leave()  { p.update(func() { p.requests-- }) }
func (p *pool) retire() { p.update(func() { p.retired = true }) }

// update makes a change, and closes a retired pool once its last request has ended.
// It closes none before, since net/http may have just chosen one that looks idle.
func (p *pool) update(change func()) {
	var unused map[*pooledConn]bool
	p.mu.Lock()
	if change(); p.retired && p.requests == 0 {
		unused, p.conns = p.conns, map[*pooledConn]bool{}
	}
	p.mu.Unlock()

	if len(unused) > 0 {
		go func() { // a TLS goodbye can block
			p.transport.CloseIdleConnections()
			for conn := range unused {
				_ = conn.Close()
			}
		}()
	}
}

// RoundTrip sends the request that enter made room for.
func (p *pool) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := p.transport.RoundTrip(req)
	if err != nil || resp.Body == http.NoBody || req.Method == http.MethodHead {
		p.leave()
		return resp, err
	}
	if upgraded, ok := resp.Body.(io.ReadWriteCloser); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		resp.Body = &upgradedBody{upgraded, sync.OnceFunc(p.leave)}
	} else {
		resp.Body = &body{resp.Body, sync.OnceFunc(p.leave)}
	}
	return resp, nil
}

// A body ends its request when it is closed or has been read to its end.
type body struct {
	io.ReadCloser
	done func()
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.done()
	}
	return n, err
}

func (b *body) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}

// An upgradedBody can still be written after its end has been read.
type upgradedBody struct {
	io.ReadWriteCloser
	done func()
}

func (b *upgradedBody) Close() error {
	defer b.done()
	return b.ReadWriteCloser.Close()
}

// CloseWrite is what [net/http/httputil.ReverseProxy] looks for.
func (b *upgradedBody) CloseWrite() error {
	if half, ok := b.ReadWriteCloser.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return http.ErrNotSupported
}
