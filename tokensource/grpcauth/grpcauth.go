// Package grpcauth puts a Renewer's token on the calls of a gRPC client, and
// replays a call whose token the server refused.
//
// Pass [DialOptions] to [grpc.NewClient] in place of [grpc.WithPerRPCCredentials].
//
// The Renewer's errors keep their type, so [errors.Is] and
// [tokensource.NeedsLogin] work on them, and they carry a gRPC status:
// Unavailable while the issuer is failing, Unauthenticated when the login has
// ended or the failure is permanent, and DeadlineExceeded or Canceled when the
// call's context ends during the wait for a token.
package grpcauth

import (
	"context"

	"google.golang.org/grpc"

	"github.com/credfresh/credfresh/tokensource"
)

// DialOptions returns the options that send r's token as a bearer token with
// every call. [grpc.NewClient] fails if they are used without TLS, even on
// loopback, unless [WithPlaintext] is given. Closing the connection ends any wait
// for a token, and leaves r open.
//
// When the server answers Unauthenticated, the token is replaced and the call
// is replayed, as [tokensource.Call.Report] describes. A status whose message
// or details say "expired" is [tokensource.Refused], and any other is
// [tokensource.MaybeRefused]. Other errors come back as they are. Interceptors
// chained before these options see one call, and those after see each attempt.
// A [grpc.OnFinish] callback runs once, with the outcome of the whole call.
//
// A refused stream is reopened, and what was sent on it is sent again. That is
// no longer possible after any of these:
//
//   - RecvMsg has delivered a message, Header has delivered metadata, Context has
//     been called or SendMsg has returned an error;
//   - more than 256 KiB has been sent, a limit that [grpc.MaxRetryRPCBufferSize] changes;
//   - a message has been sent that is not a protocol buffer, and so cannot be copied.
//
// Such a stream ends with the server's error, and the next call has a new token.
func DialOptions(r *tokensource.Renewer[string], opts ...Option) []grpc.DialOption {
	a := &authorizer{bearer: bearer{renewer: r}, refusal: markUnauthenticated}
	for _, opt := range opts {
		opt(a)
	}
	return []grpc.DialOption{
		grpc.WithPerRPCCredentials(&a.bearer),
		grpc.WithChainUnaryInterceptor(a.unary),
		grpc.WithChainStreamInterceptor(a.stream),
	}
}

// An Option changes what [DialOptions] does.
type Option func(*authorizer)

// WithRefusal replaces the rule for Unauthenticated. mark sees the error of
// each failed attempt, and returns it marked [tokensource.Refused] or
// [tokensource.MaybeRefused]. An error that it returns unmarked, or answers
// with nil, is no refusal.
func WithRefusal(mark func(error) error) Option {
	return func(a *authorizer) { a.refusal = mark }
}

// WithPlaintext lets the token travel without TLS, where anyone on the path can
// read it. It is for a sidecar, a Unix socket or a test.
func WithPlaintext() Option {
	return func(a *authorizer) { a.plaintext = true }
}

// An authorizer takes the token in an interceptor, where it also learns the
// server's answer, and passes it to gRPC's transport in the context.
type authorizer struct {
	bearer
	refusal func(error) error
}

func (a *authorizer) unary(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) (err error) {
	opts, finish := withoutOnFinish(opts)
	defer func() { finish.once(err) }()
	call, err := a.begin(ctx, conn)
	for again := err == nil; again; {
		result := invoke(a.withToken(ctx, call.Token().Value), method, req, reply, conn, opts...)
		again, err = report(ctx, conn, &call, a.mark(result))
	}
	return err
}

func (a *authorizer) stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	opts, finish := withoutOnFinish(opts)
	if finish != nil {
		opts = append(opts, grpc.OnFinish(finish.unlessRefusable))
	}
	s := &stream{ctx: ctx, conn: conn, mark: a.mark, finish: finish, replayable: true, room: replayLimit(opts)}
	s.open = func(token string) (grpc.ClientStream, error) {
		return open(a.withToken(ctx, token), desc, conn, method, opts...)
	}
	var err error
	if s.call, err = a.begin(ctx, conn); err == nil {
		err = s.startAttempt()
	}
	if err != nil {
		finish.once(err)
		return nil, err
	}
	return s, nil
}

// mark returns the result of an attempt as the Renewer is to hear it.
func (a *authorizer) mark(err error) error {
	if err == nil {
		return nil
	}
	if marked := a.refusal(err); marked != nil {
		return marked
	}
	return err
}
