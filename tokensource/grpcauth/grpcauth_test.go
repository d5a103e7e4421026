package grpcauth_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/credfresh/credfresh/tokensource"
	"github.com/credfresh/credfresh/tokensource/grpcauth"
	"github.com/credfresh/credfresh/tokensource/tokentest"
)

func TestNoCallOfAHundredCallersIsLostToARevocation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.issuer.SetScript(tokentest.Script{Latency: 200 * time.Millisecond})
		var callers sync.WaitGroup
		for i := range 100 {
			callers.Go(func() {
				for range 10 {
					if i%2 == 0 {
						assert.NoError(t, w.call(t.Context()))
					} else {
						assert.NoError(t, w.download(t))
					}
					time.Sleep(time.Second)
				}
			})
		}
		time.Sleep(5 * time.Second)
		w.issuer.Revoke()
		callers.Wait()
		assert.Equal(t, 100, w.api.Refusals())
		assert.Len(t, w.issuer.Fetches(), 2)
	})
}

func TestOurErrorsKeepTheirTypeAndCarryAStatus(t *testing.T) {
	isDeadline := func(err error) bool { return errors.Is(err, context.DeadlineExceeded) }
	for name, c := range map[string]struct {
		fail func(*tokentest.Issuer)
		code codes.Code
		is   func(error) bool
	}{
		"ended login": {(*tokentest.Issuer).LogOut, codes.Unauthenticated, tokensource.NeedsLogin},
		"outage":      {func(i *tokentest.Issuer) { i.Outage(0, time.Hour) }, codes.Unavailable, tokensource.IsOutage},
		"permanent": {func(i *tokentest.Issuer) {
			i.SetScript(tokentest.Script{Err: tokensource.Permanent(errors.New("no such scope"))})
		}, codes.Unauthenticated, tokensource.IsFatal},
		"deadline": {func(i *tokentest.Issuer) { i.SetScript(tokentest.Script{Latency: time.Hour}) }, codes.DeadlineExceeded, isDeadline},
	} {
		for _, when := range []string{"at the start", "after a refusal"} {
			for _, kind := range []string{"unary", "stream"} {
				t.Run(name+"/"+when+"/"+kind, func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						w := newWorld(t)
						if when == "after a refusal" {
							w.revoke(t)
						}
						c.fail(w.issuer)
						timeout := 10 * time.Minute
						if c.code == codes.DeadlineExceeded {
							timeout = time.Second
						}
						ctx, cancel := context.WithTimeout(t.Context(), timeout)
						defer cancel()
						var err error
						if kind == "unary" {
							err = w.call(ctx)
						} else if stream, opening := w.client.StreamingOutputCall(ctx, &request{}); opening != nil {
							err = opening
						} else {
							_, err = stream.Recv()
						}
						assert.Equal(t, c.code, status.Code(err), err)
						assert.True(t, c.is(err), err)
					})
				})
			}
		}
	}
}

func TestWhatTheServerSaysDecidesWhatARefusalIs(t *testing.T) {
	google, err := status.New(codes.Unauthenticated, "Request had invalid authentication credentials.").
		WithDetails(&errdetails.ErrorInfo{Reason: "ACCESS_TOKEN_EXPIRED"})
	require.NoError(t, err)
	denied := status.Error(codes.PermissionDenied, "the trial has expired")
	for name, c := range map[string]struct {
		answer  error
		opts    []grpcauth.Option
		fetches int
		fatal   bool
	}{
		"expired in the message": {status.Error(codes.Unauthenticated, "Jwt is Expired"), nil, 2, true},
		"expired in the details": {google.Err(), nil, 2, true},
		"no reason":              {status.Error(codes.Unauthenticated, "who are you"), nil, 2, false},
		"another code":           {denied, nil, 1, false},
		"a rule that marks":      {denied, []grpcauth.Option{grpcauth.WithRefusal(tokensource.Refused)}, 2, true},
		"a rule that says nil":   {google.Err(), []grpcauth.Option{grpcauth.WithRefusal(func(error) error { return nil })}, 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, c.opts...)
				w.api = tokentest.NewAPI(tokentest.NewIssuer(tokentest.Script{Lifetime: time.Minute})) // it trusts none of ours
				w.refuse = func(context.Context, string) error { return c.answer }
				err := w.call(t.Context())
				assert.Len(t, w.issuer.Fetches(), c.fetches)
				assert.Equal(t, c.fatal, tokensource.IsFatal(err), err)
				if !c.fatal {
					assert.EqualError(t, err, c.answer.Error())
					assert.Equal(t, status.Code(c.answer), status.Code(err))
				}
			})
		})
	}
}

func TestAnEchoedTokenIsMasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		var echoed string
		w.refuse = func(_ context.Context, token string) error {
			echoed = token
			return status.Error(codes.Unauthenticated, "bad token "+token)
		}
		check := func(err error) {
			require.Equal(t, codes.Unauthenticated, status.Code(err))
			assert.NotContains(t, err.Error()+status.Convert(err).Message(), echoed)
		}
		stream := w.startEcho(t)
		w.issuer.Revoke()
		require.NoError(t, stream.Send(&request{}))
		_, err := stream.Recv()
		check(err)

		w.api = tokentest.NewAPI(tokentest.NewIssuer(tokentest.Script{}))
		check(w.call(t.Context()))
	})
}

func TestPlaintextIsRefusedBeforeAnyCall(t *testing.T) {
	opts := grpcauth.DialOptions(tokensource.New(tokentest.NewIssuer(tokentest.Script{})))
	_, err := grpc.NewClient("passthrough:///127.0.0.1:1", append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	assert.ErrorContains(t, err, "require transport level security")
}

type extraCredentials struct{}

func (extraCredentials) RequireTransportSecurity() bool { return true }
func (extraCredentials) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"extra": "kept"}, nil
}

func TestACallsOwnCredentialsAreSentToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var header metadata.MD
		require.NoError(t, newWorld(t).call(t.Context(), grpc.PerRPCCredentials(extraCredentials{}), grpc.Header(&header)))
		assert.Equal(t, []string{"kept"}, header["extra"])
	})
}

func TestTheHealthChecksOfGRPCItselfHaveTheToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, watched := newWorld(t), make(chan error, 10)
		server := grpc.NewServer(grpc.StreamInterceptor(func(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			watched <- w.check(stream.Context())
			return handle(srv, stream)
		}))
		healthpb.RegisterHealthServer(server, health.NewServer())
		connect(t, server, append(grpcauth.DialOptions(w.renewer, grpcauth.WithPlaintext()),
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}}`))...).Connect()
		assert.NoError(t, <-watched)
	})
}

func TestConformance(t *testing.T) {
	for name, request := range map[string]func(*world, context.Context) error{
		"unary": func(w *world, ctx context.Context) error { return w.call(ctx) },
		"stream": func(w *world, ctx context.Context) error {
			stream, err := w.client.StreamingInputCall(ctx)
			if err == nil {
				_, err = stream.CloseAndRecv()
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			tokentest.RunConformance(t, tokentest.Adapter{
				Connect: func(t *testing.T, issuer *tokentest.Issuer, api *tokentest.API, opts ...tokensource.Option) (func(context.Context) error, func() error) {
					r, w := tokensource.New(issuer, opts...), &world{api: api, refuse: refuseAfterHeader}
					w.client = testpb.NewTestServiceClient(serve(t, w, grpcauth.DialOptions(r)...))
					return func(ctx context.Context) error { return request(w, ctx) }, r.Close
				},
			})
		})
	}
}
