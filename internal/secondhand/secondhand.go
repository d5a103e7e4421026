// Package secondhand lets a Source tell its Renewer that the token it is about
// to return came from a store and not from the issuer. Such a token may have
// been revoked along with the one that it replaces, so its refusal does not
// show that the login is over.
package secondhand

import (
	"context"
	"sync/atomic"
)

type key struct{}

// Watch returns a context under which [Mark] sets flag.
func Watch(ctx context.Context, flag *atomic.Bool) context.Context {
	return context.WithValue(ctx, key{}, flag)
}

// Mark says that the fetch running under ctx does not reach the issuer.
func Mark(ctx context.Context) {
	if flag, ok := ctx.Value(key{}).(*atomic.Bool); ok {
		flag.Store(true)
	}
}
