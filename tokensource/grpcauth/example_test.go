package grpcauth_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/grpcauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func ExampleDialOptions() {
	source := tokentest.NewIssuer(tokentest.Script{})

	renewer := tokensource.New(source)
	defer renewer.Close()

	conn, err := grpc.NewClient("ledger.example.com:443", append(grpcauth.DialOptions(renewer),
		grpc.WithTransportCredentials(credentials.NewTLS(nil)))...)
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()
}

// A client outlives a revocation, and stops with a typed error when its login ends.
func Example() {
	issuer := tokentest.NewIssuer(tokentest.Script{})
	addr, stop := startServer(issuer)
	defer stop()

	renewer := tokensource.New(issuer)
	defer renewer.Close()
	conn, err := grpc.NewClient(addr, append(grpcauth.DialOptions(renewer, grpcauth.WithPlaintext()),
		grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()
	call := func() {
		_, err := testpb.NewTestServiceClient(conn).EmptyCall(context.Background(), &testpb.Empty{})
		fmt.Println(status.Code(err), tokensource.NeedsLogin(err))
	}

	call()
	issuer.Revoke()
	call()
	issuer.LogOut()
	issuer.Revoke()
	call()
	// Output:
	// OK false
	// OK false
	// Unauthenticated true
}

// This server answers a dead token with PermissionDenied.
func ExampleWithRefusal() {
	renewer := tokensource.New(tokentest.NewIssuer(tokentest.Script{}))
	defer renewer.Close()

	opts := grpcauth.DialOptions(renewer, grpcauth.WithRefusal(func(err error) error {
		if status.Code(err) == codes.PermissionDenied {
			return tokensource.MaybeRefused(err)
		}
		return err
	}))
	conn, err := grpc.NewClient("ledger.example.com:443", append(opts, grpc.WithTransportCredentials(credentials.NewTLS(nil)))...)
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()
}

func startServer(issuer *tokentest.Issuer) (addr string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Panic(err)
	}
	server := grpc.NewServer()
	testpb.RegisterTestServiceServer(server, &world{api: tokentest.NewAPI(issuer), refuse: refuseAfterHeader})
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String(), server.Stop
}
