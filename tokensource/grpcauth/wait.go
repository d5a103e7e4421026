package grpcauth

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/credfresh/credfresh/tokensource"
)

// errClosing is in gRPC's own words.
var errClosing = status.Error(codes.Canceled, "grpc: the client connection is closing")

// noWait gets a cached token, without the cost of watching the connection.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// begin is [tokensource.Renewer.Begin] until conn is closed. Its error has a status.
func (a *authorizer) begin(ctx context.Context, conn *grpc.ClientConn) (tokensource.Call[string], error) {
	call, err := a.renewer.Begin(noWait)
	if errors.Is(err, context.Canceled) {
		waiting, stop := whileOpen(ctx, conn)
		defer stop()
		if call, err = a.renewer.Begin(waiting); err != nil && errors.Is(context.Cause(waiting), errClosing) {
			return call, errClosing
		}
	}
	if err != nil {
		return call, noToken(ctx, err)
	}
	return call, nil
}

// report is [tokensource.Call.Report] until conn is closed. Its error has a status.
func report(ctx context.Context, conn *grpc.ClientConn, call *tokensource.Call[string], result error) (again bool, err error) {
	if result == nil {
		return call.Report(ctx, nil)
	}
	waiting, stop := whileOpen(ctx, conn)
	defer stop()
	if again, err = call.Report(waiting, result); errors.Is(err, context.Canceled) && errors.Is(context.Cause(waiting), errClosing) {
		return false, errClosing
	}
	return again, withStatus(ctx, err)
}

// whileOpen returns a context that also ends, with errClosing, when conn is closed.
func whileOpen(ctx context.Context, conn *grpc.ClientConn) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for state := conn.GetState(); state != connectivity.Shutdown; state = conn.GetState() {
			if !conn.WaitForStateChange(ctx, state) {
				return
			}
		}
		cancel(errClosing)
	}()
	return ctx, func() { cancel(nil) }
}
