package tlsauth_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"log"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

var quiet = tokensource.WithLogger(slog.New(slog.DiscardHandler))

// newCertificate returns a self-signed one, which its arguments determine.
func newCertificate(name string, expiry time.Time) *tls.Certificate {
	seed := sha256.Sum256([]byte(name))
	key := ed25519.NewKeyFromSeed(seed[:])
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}, DNSNames: []string{"api.test"},
		NotBefore: expiry.Add(-time.Hour), NotAfter: expiry,
	}
	if template.NotBefore.After(time.Now()) {
		template.NotBefore = time.Now()
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		panic(err)
	}
	leaf, _ := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// certificatesOf names a certificate after each of issuer's tokens.
func certificatesOf(issuer *tokentest.Issuer) tokensource.Source[*tls.Certificate] {
	return tokensource.Func[*tls.Certificate](func(ctx context.Context) (tokensource.Token[*tls.Certificate], error) {
		token, err := issuer.Token(ctx)
		if err != nil {
			return tokensource.Token[*tls.Certificate]{}, err
		}
		return tokensource.Token[*tls.Certificate]{Value: newCertificate(token.Value, token.Expiry), Expiry: token.Expiry}, nil
	})
}

func clientName(req *http.Request) string { return req.TLS.PeerCertificates[0].Subject.CommonName }

// checking answers 401 to each request whose certificate api does not accept.
func checking(api *tokentest.API, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if api.Call(req.Context(), tokensource.Token[string]{Value: clientName(req)}) != nil {
			w.WriteHeader(http.StatusUnauthorized)
		} else if next != nil {
			next(w, req)
		}
	}
}

// A server is a real HTTPS server for https://api.test, reached in memory.
type server struct {
	base         *http.Transport
	opened, open atomic.Int32

	incoming chan net.Conn
	closed   chan struct{}
	close    func()
}

func newServer(t *testing.T, http2 bool, handler http.Handler, verify func(tls.ConnectionState) error) *server {
	// Go 1.25's HTTP/2 server keeps channels in a global sync.Pool, and one from an
	// earlier bubble would be fatal here. Two collections empty the pool.
	runtime.GC()
	runtime.GC()
	s := &server{incoming: make(chan net.Conn), closed: make(chan struct{})}
	s.close = sync.OnceFunc(func() { close(s.closed) })
	cert, roots := newCertificate("server", time.Now().AddDate(1, 0, 0)), x509.NewCertPool()
	roots.AddCert(cert.Leaf)
	s.base = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: http2, DialContext: s.dial}
	srv := &http.Server{
		Handler: handler, ErrorLog: log.New(io.Discard, "", 0),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{*cert}, ClientAuth: tls.RequireAnyClientCert, VerifyConnection: verify},
	}
	go func() { _ = srv.ServeTLS(s, "", "") }()
	t.Cleanup(func() { require.NoError(t, srv.Close()) })
	return s
}

func (s *server) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	s.opened.Add(1)
	s.open.Add(1)
	s.incoming <- buffer(far, func() {})
	return buffer(near, func() { s.open.Add(-1) }), nil
}

func (s *server) Accept() (net.Conn, error) {
	select {
	case conn := <-s.incoming:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *server) Close() error   { s.close(); return nil }
func (s *server) Addr() net.Addr { return &net.TCPAddr{} }

// A bufferedConn writes without waiting for the reader, as a socket does.
type bufferedConn struct {
	net.Conn
	mu     sync.Mutex
	queue  chan []byte
	closed bool
	onEnd  func()
}

func buffer(conn net.Conn, onEnd func()) net.Conn {
	c := &bufferedConn{Conn: conn, queue: make(chan []byte, 1024), onEnd: onEnd}
	go func() {
		for data := range c.queue {
			_, _ = conn.Write(data)
		}
		_ = conn.Close()
	}()
	return c
}

func (c *bufferedConn) SetWriteDeadline(time.Time) error { return nil }

func (c *bufferedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, net.ErrClosed
	}
	c.queue <- append([]byte(nil), p...)
	return len(p), nil
}

func (c *bufferedConn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.closed = true
		close(c.queue)
		c.onEnd()
		go func() { _, _ = io.Copy(io.Discard, c.Conn) }() // so that the other end's writes finish
	}
	return nil
}
