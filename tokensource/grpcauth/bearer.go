package grpcauth

import (
	"context"
	"sync/atomic"

	"github.com/credfresh/credfresh/tokensource"
)

// A bearer is the connection's PerRPCCredentials. Being the connection's and
// not the call's, it has gRPC check for TLS before any call is made, and leaves
// room for credentials that a caller adds to one call.
type bearer struct {
	renewer   *tokensource.Renewer[string]
	plaintext bool
	latest    atomic.Pointer[header] // spares each call a map and a copy of the token
}

type header struct {
	token    string
	metadata map[string]string // gRPC only reads it
}

// withToken returns a context whose call is sent with token. The key is b, so
// the token reaches no other connection that the context is used with.
func (b *bearer) withToken(ctx context.Context, token string) context.Context {
	return context.WithValue(ctx, b, b.header(token))
}

func (b *bearer) header(token string) *header {
	h := b.latest.Load()
	if h == nil || h.token != token {
		h = &header{token, map[string]string{"authorization": "Bearer " + token}}
		b.latest.Store(h)
	}
	return h
}

func (b *bearer) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	if h, ok := ctx.Value(b).(*header); ok {
		return h.metadata, nil
	}
	// gRPC's own calls, such as health checks, pass no interceptor.
	token, err := b.renewer.Token(ctx)
	if err != nil {
		return nil, noToken(ctx, err)
	}
	return b.header(token.Value).metadata, nil
}

func (b *bearer) RequireTransportSecurity() bool { return !b.plaintext }
