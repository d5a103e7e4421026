package grpcauth_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/oauth"
	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/grpcauth"
)

type emptyService struct {
	testpb.UnimplementedTestServiceServer
}

func (emptyService) EmptyCall(context.Context, *testpb.Empty) (*testpb.Empty, error) {
	return &testpb.Empty{}, nil
}

// BenchmarkUnaryCall makes an empty call over TLS in memory, with a cached token
// about as long as Google's. The server's work is counted too.
func BenchmarkUnaryCall(b *testing.B) {
	token, expiry := strings.Repeat("t", 256), time.Now().Add(time.Hour)
	renewer := tokensource.New(tokensource.Func[string](func(context.Context) (tokensource.Token[string], error) {
		return tokensource.Token[string]{Value: token, Expiry: expiry}, nil
	}))
	defer renewer.Close()
	cached := oauth2.ReuseTokenSource(nil, oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token, Expiry: expiry}))

	run := func(opts ...grpc.DialOption) func(*testing.B) {
		return func(b *testing.B) {
			client := testpb.NewTestServiceClient(serve(b, emptyService{}, opts...))
			call := func() {
				if _, err := client.EmptyCall(b.Context(), &testpb.Empty{}); err != nil {
					b.Fatal(err)
				}
			}
			call() // connects
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
		}
	}
	b.Run("grpcauth", run(grpcauth.DialOptions(renewer)...))
	b.Run("oauth.TokenSource", run(grpc.WithPerRPCCredentials(oauth.TokenSource{TokenSource: cached})))
}
