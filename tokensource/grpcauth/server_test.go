package grpcauth_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/grpcauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// A world is an issuer, and a real gRPC server in memory that accepts its live tokens.
type world struct {
	testpb.UnimplementedTestServiceServer
	issuer  *tokentest.Issuer
	api     *tokentest.API
	renewer *tokensource.Renewer[string]
	client  testpb.TestServiceClient

	refuse     func(ctx context.Context, token string) error // the answer to a dead token
	checkLater bool                                          // a client stream is checked after its last message
}

func newWorld(t *testing.T, opts ...grpcauth.Option) *world {
	w := &world{issuer: tokentest.NewIssuer(tokentest.Script{})}
	w.api, w.renewer = tokentest.NewAPI(w.issuer), tokensource.New(w.issuer)
	w.refuse = func(context.Context, string) error { return status.Error(codes.Unauthenticated, "token expired") }
	t.Cleanup(func() { _ = w.renewer.Close() })
	w.client = testpb.NewTestServiceClient(serve(t, w, grpcauth.DialOptions(w.renewer, opts...)...))
	return w
}

// revoke kills a token that the Renewer has cached.
func (w *world) revoke(t *testing.T) {
	require.NoError(t, w.call(t.Context()))
	w.issuer.Revoke()
}

func (w *world) call(ctx context.Context, opts ...grpc.CallOption) error {
	_, err := w.client.EmptyCall(ctx, &testpb.Empty{}, opts...)
	return err
}

func (w *world) check(ctx context.Context) error {
	token := strings.TrimPrefix(strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ","), "Bearer ")
	if w.api.Call(ctx, tokensource.Token[string]{Value: token}) != nil {
		return w.refuse(ctx, token)
	}
	return grpc.SetHeader(ctx, metadata.MD{"accepted": {"yes"}, "extra": metadata.ValueFromIncomingContext(ctx, "extra")})
}

func (w *world) EmptyCall(ctx context.Context, _ *testpb.Empty) (*testpb.Empty, error) {
	return &testpb.Empty{}, w.check(ctx)
}

// StreamingOutputCall echoes the request.
func (w *world) StreamingOutputCall(req *request, stream grpc.ServerStreamingServer[reply]) error {
	if err := w.check(stream.Context()); err != nil {
		return err
	}
	return stream.Send(&reply{Payload: req.GetPayload()})
}

// StreamingInputCall answers with the sum of all the bytes.
func (w *world) StreamingInputCall(stream grpc.ClientStreamingServer[chunk, testpb.StreamingInputCallResponse]) error {
	if !w.checkLater {
		if err := w.check(stream.Context()); err != nil {
			return err
		}
	}
	var sum int32
	for {
		req, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		for _, b := range req.GetPayload().GetBody() {
			sum += int32(b)
		}
	}
	if w.checkLater {
		if err := w.check(stream.Context()); err != nil {
			return err
		}
	}
	return stream.SendAndClose(&testpb.StreamingInputCallResponse{AggregatedPayloadSize: sum})
}

// FullDuplexCall echoes each message, and checks the token for each.
func (w *world) FullDuplexCall(stream grpc.BidiStreamingServer[request, reply]) error {
	for {
		req, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := w.check(stream.Context()); status.Code(err) == codes.Unauthenticated {
			return err
		}
		if err := stream.Send(&reply{Payload: req.GetPayload()}); err != nil {
			return err
		}
	}
}

type (
	request = testpb.StreamingOutputCallRequest
	reply   = testpb.StreamingOutputCallResponse
	chunk   = testpb.StreamingInputCallRequest
)

func payload(body ...byte) *testpb.Payload { return &testpb.Payload{Body: body} }

// serve serves service over TLS in memory, and returns a connection to it.
func serve(tb testing.TB, service testpb.TestServiceServer, opts ...grpc.DialOption) *grpc.ClientConn {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(tb, err)
	template := &x509.Certificate{DNSNames: []string{"server"}, NotAfter: time.Now().AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(tb, err)
	certificate, err := x509.ParseCertificate(der)
	require.NoError(tb, err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate)

	server := grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(&tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private})))
	testpb.RegisterTestServiceServer(server, service)
	return connect(tb, server, append(opts, grpc.WithTransportCredentials(credentials.NewClientTLSFromCert(roots, "")))...)
}

func connect(tb testing.TB, server *grpc.Server, opts ...grpc.DialOption) *grpc.ClientConn {
	listener := bufconn.Listen(1 << 20)
	go func() { _ = server.Serve(listener) }()
	tb.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///server", append(opts,
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))...)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	return conn
}
