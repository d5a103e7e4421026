package realtime

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http/httptest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/oauth"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/test/bufconn"

	"github.com/credfresh/credfresh/test/bench/cloud"
	"github.com/credfresh/credfresh/test/bench/library"
	"github.com/credfresh/credfresh/tokensource/grpcauth"
)

// UnaryCall races [grpcauth.DialOptions] against grpc's own [oauth.TokenSource],
// on a health check over TLS in memory. The server's work is counted too.
func UnaryCall(length time.Duration) (Duel, error) {
	certificate, roots := testCertificate()
	listener, server := bufconn.Listen(1<<20), grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(&certificate)))
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	c := cloud.New(cloud.Script{JWT: true})
	renewer := library.NewRenewer(c)
	defer renewer.Close()
	peer := func() []grpc.DialOption {
		return []grpc.DialOption{grpc.WithPerRPCCredentials(oauth.TokenSource{TokenSource: library.NewOAuth2Cache(c)})}
	}

	var contenders []contender
	for _, opts := range [][]grpc.DialOption{grpcauth.DialOptions(renewer), peer(), peer()} {
		conn, err := grpc.NewClient("passthrough:///example.com", append(opts,
			grpc.WithTransportCredentials(credentials.NewClientTLSFromCert(roots, "")),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))...)
		if err != nil {
			return Duel{}, err
		}
		defer conn.Close()
		client := healthpb.NewHealthClient(conn)
		contenders = append(contenders, contender{"a unary call", func(n int) (err error) {
			for ; n > 0 && err == nil; n-- {
				_, err = client.Check(context.Background(), &healthpb.HealthCheckRequest{})
			}
			return err
		}})
	}
	return duel(length, longTurn, contenders[0], contenders[1], contenders[2])
}

// testCertificate borrows httptest's, which is for example.com.
func testCertificate() (tls.Certificate, *x509.CertPool) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	return server.TLS.Certificates[0], roots
}
