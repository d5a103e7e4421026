package grpcauth_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/grpcauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

// calls has one of each kind, read to its end.
var calls = map[string]func(context.Context, testpb.TestServiceClient, ...grpc.CallOption) error{
	"unary": func(ctx context.Context, client testpb.TestServiceClient, opts ...grpc.CallOption) error {
		_, err := client.EmptyCall(ctx, &testpb.Empty{}, opts...)
		return err
	},
	"client stream": func(ctx context.Context, client testpb.TestServiceClient, opts ...grpc.CallOption) error {
		stream, err := client.StreamingInputCall(ctx, opts...)
		if err == nil {
			_, err = stream.CloseAndRecv()
		}
		return err
	},
	"server stream": func(ctx context.Context, client testpb.TestServiceClient, opts ...grpc.CallOption) error {
		stream, err := client.StreamingOutputCall(ctx, &request{}, opts...)
		for err == nil {
			_, err = stream.Recv()
		}
		if err == io.EOF { //nolint:errorlint // gRPC gives io.EOF itself
			return nil
		}
		return err
	},
}

func TestOnFinishRunsOnceWithTheOutcomeOfTheWholeCall(t *testing.T) {
	for name, call := range calls {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t)
				var heard []error
				onFinish := grpc.OnFinish(func(err error) { heard = append(heard, err) })
				w.revoke(t)
				require.NoError(t, call(t.Context(), w.client, onFinish))

				w.issuer.LogOut()
				w.issuer.Revoke()
				refused := call(t.Context(), w.client, onFinish)
				time.Sleep(2 * time.Hour)
				neverSent := call(t.Context(), w.client, onFinish)
				require.True(t, tokensource.NeedsLogin(refused) && tokensource.NeedsLogin(neverSent))
				assert.Equal(t, []error{nil, refused, neverSent}, heard)
			})
		})
	}
}

func TestOnFinishRunsForAStreamThatIsAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		heard := make(chan error, 2)
		ctx, cancel := context.WithCancel(t.Context())
		_, err := newWorld(t).client.FullDuplexCall(ctx, grpc.OnFinish(func(err error) { heard <- err }))
		require.NoError(t, err)
		cancel()
		assert.Equal(t, codes.Canceled, status.Code(<-heard))
	})
}

func TestClosingTheConnectionEndsTheWaitForAToken(t *testing.T) {
	for name, call := range calls {
		for _, replacement := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t)
				if replacement {
					w.revoke(t)
				}
				w.issuer.SetScript(tokentest.Script{Latency: time.Hour})
				conn, began := serve(t, w, grpcauth.DialOptions(w.renewer)...), time.Now()
				time.AfterFunc(time.Second, func() { _ = conn.Close() })
				err := call(t.Context(), testpb.NewTestServiceClient(conn))
				assert.Equal(t, codes.Canceled, status.Code(err), "%s: %v", name, err)
				assert.Equal(t, time.Second, time.Since(began), name)
			})
		}
	}
}
